//! The real binary on a free loopback port, with a folder of its own.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use reqwest::header::HeaderMap;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{PATIENCE, Process, Scrape, wait_for, wait_until};

/// The binary, with none of the caller's settings.
pub fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sched-exporter"));
    command.env_clear().stdin(Stdio::null());
    command
}

pub fn client() -> ClientBuilder {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // The system's authorities are slow to load, and no test has a use for them.
    Client::builder().no_proxy().timeout(PATIENCE).tls_certs_only([])
}

/// How to start the daemon. Its clones share one folder, so starting again is a restart.
#[derive(Clone)]
pub struct Setup {
    folder: Arc<TempDir>,
    flags: Vec<(String, Option<String>)>,
    variables: Vec<(String, String)>,
}

impl Setup {
    pub fn new() -> Setup {
        let folder = Arc::new(TempDir::new().unwrap());
        Setup { folder, flags: Vec::new(), variables: Vec::new() }
            .flag("--web.listen-address", "127.0.0.1:0")
    }

    /// Replaces an earlier value of the flag.
    pub fn flag(mut self, name: &str, value: impl ToString) -> Setup {
        self.flags.retain(|(known, _)| known != name);
        self.flags.push((name.into(), Some(value.to_string())));
        self
    }

    pub fn switch(mut self, name: &str) -> Setup {
        self.flags.push((name.into(), None));
        self
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Setup {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    pub fn config(self, toml: &str) -> Setup {
        self.write("config.toml", toml);
        self.flag("--config.file", "config.toml")
    }

    /// Writes a file in the daemon's working folder.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.folder().join(name), content).unwrap();
        self.folder().join(name)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn storage(&self) -> PathBuf {
        self.folder().join("data")
    }

    pub fn command(&self) -> Command {
        let mut command = program();
        command.current_dir(self.folder()).envs(self.variables.iter().cloned());
        for (name, value) in &self.flags {
            command.arg(name).args(value);
        }
        command
    }

    #[track_caller]
    pub fn start(&self) -> Daemon {
        self.try_start().unwrap_or_else(|log| panic!("the daemon did not start:\n{log}"))
    }

    /// Expects one line of complaint and a failing exit, and returns the line.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let log = self.try_start().err().expect("the daemon started");
        assert_eq!(log.lines().count(), 1, "{log}");
        log
    }

    pub fn try_start(&self) -> Result<Daemon, String> {
        self.try_start_with(self.command())
    }

    pub fn try_start_with(&self, mut command: Command) -> Result<Daemon, String> {
        let mut process = Process(command.stderr(Stdio::piped()).spawn().unwrap());
        let mut lines =
            BufReader::new(process.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut log = String::new();
        let url = lines.by_ref().find_map(|line| {
            log += &format!("{line}\n");
            let rest = line.split_once("listening")?.1;
            Some(rest[rest.find("http")?..].split('"').next()?.to_owned())
        });
        let Some(url) = url else {
            assert_eq!(process.0.wait().unwrap().code(), Some(1), "{log}");
            return Err(log);
        };
        let log = Arc::new(Mutex::new(log));
        let shared_log = log.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| *shared_log.lock().unwrap() += &format!("{line}\n"))
        });
        Ok(Daemon { process, url, log, client: client().build().unwrap(), setup: self.clone() })
    }
}

pub struct Daemon {
    process: Process,
    pub url: String,
    log: Arc<Mutex<String>>,
    pub client: Client,
    pub setup: Setup,
}

impl Daemon {
    /// With default settings.
    pub fn start() -> Daemon {
        Setup::new().start()
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process.0)
    }

    pub fn get_request(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    pub fn post_request(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> Response {
        Response::of(self.get_request(path))
    }

    pub fn post(&self, events: impl ToString) -> Response {
        self.post_with(&[], events.to_string())
    }

    pub fn post_with(&self, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Response {
        let request = self.post_request("/api/v1/events").body(body.into());
        Response::of(
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)),
        )
    }

    /// Posts events that must all be valid, and returns how many were accepted.
    #[track_caller]
    pub fn count(&self, events: impl ToString) -> u64 {
        let reply = self.post(events).expect(200).json();
        assert!(
            reply["rejected"] == 0 && reply["ignored_fields"] == serde_json::json!([]),
            "{reply}"
        );
        reply["accepted"].as_u64().unwrap()
    }

    /// As a person's curl sees it: true values.
    pub fn scrape(&self) -> Scrape {
        Scrape::parse(&self.get("/metrics").expect(200).text)
    }

    /// As Prometheus sees it: new series are held.
    pub fn scrape_as_prometheus(&self) -> Scrape {
        let request =
            self.get_request("/metrics").header("X-Prometheus-Scrape-Timeout-Seconds", "10");
        Scrape::parse(&Response::of(request).expect(200).text)
    }

    /// Waits until the series that match add up to this.
    #[track_caller]
    pub fn wait_for_sum(&self, selector: &str, expected: f64) {
        wait_until(&format!("{selector} to be {expected}"), || {
            self.scrape().sum(selector) == expected
        });
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for_log(&self, part: &str) {
        wait_until(&format!("{part:?} in the log"), || self.log().contains(part));
    }

    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        peak.parse::<u64>().unwrap() * 1024
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the daemon to end", || self.process.0.try_wait().unwrap())
    }

    /// SIGTERM, and a clean exit.
    #[track_caller]
    pub fn stop(mut self) -> Setup {
        self.signal(Signal::TERM);
        assert!(self.wait().success(), "{}", self.log());
        self.setup.clone()
    }

    /// kill -9.
    pub fn kill(self) -> Setup {
        self.setup.clone()
    }

    /// kill -9, then a start on the same folder.
    #[track_caller]
    pub fn crash_and_restart(self) -> Daemon {
        self.kill().start()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Response {
    #[track_caller]
    pub fn of(request: RequestBuilder) -> Response {
        let response = request.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Response {
            status,
            headers,
            text: String::from_utf8(response.bytes().unwrap().into()).unwrap(),
        }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Response {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    /// The `error` of a refusal.
    #[track_caller]
    pub fn error(&self) -> String {
        self.json()["error"]
            .as_str()
            .unwrap_or_else(|| panic!("no error in {}", self.text))
            .to_owned()
    }
}
