//! The exporter under test, with its CPU time and memory read from /proc.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::blocking::{Client, Response};
use serde_json::Value;

/// CPU time comes in ticks of 10 ms, so a report is made again and again for this long.
const LEAST_CPU_SECONDS: f64 = 0.6;

pub struct Exporter {
    child: Child,
    binary: PathBuf,
    folder: PathBuf,
    client: Client,
    url: String,
    pub start_ms: f64,
}

impl Exporter {
    pub fn start(binary: &Path, folder: &Path) -> Result<Exporter> {
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(None).build()?;
        let started = Instant::now();
        let child = Command::new(binary.canonicalize()?)
            .args([&format!("--web.listen-address={address}"), "--history.retention=0"])
            .current_dir(folder)
            .stderr(Stdio::null())
            .spawn()?;
        let (binary, folder, url) = (binary.into(), folder.into(), format!("http://{address}"));
        let mut exporter = Exporter { child, binary, folder, client, url, start_ms: 0.0 };
        while exporter.client.get(format!("{}/-/ready", exporter.url)).send().is_err() {
            ensure!(exporter.child.try_wait()?.is_none(), "the exporter did not start");
            std::thread::sleep(Duration::from_millis(2));
        }
        exporter.start_ms = started.elapsed().as_secs_f64() * 1e3;
        Ok(exporter)
    }

    pub fn restart(self) -> Result<Exporter> {
        let (binary, folder) = (self.binary.clone(), self.folder.clone());
        drop(self);
        Exporter::start(&binary, &folder)
    }

    /// Sends it again for as long as the history is too far behind to take it.
    pub fn post(&self, events: &str) -> Result<()> {
        loop {
            let request = self.client.post(format!("{}/api/v1/events", self.url));
            let reply = request.body(events.to_owned()).send()?;
            if reply.status() != 503 {
                let reply: Value = reply.error_for_status()?.json()?;
                ensure!(reply["rejected"] == 0 && reply["duplicates"] == 0, "{reply}");
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// A route that does not begin with a slash is one of the API's.
    pub fn get(&self, route: &str) -> Result<Response> {
        let prefix = if route.starts_with('/') { "" } else { "/api/v1/" };
        Ok(self.client.get(format!("{}{prefix}{route}", self.url)).send()?.error_for_status()?)
    }

    /// The milliseconds of CPU that a report takes, and its text.
    pub fn time(&self, route: &str) -> Result<(f64, String)> {
        let reply = self.get(route)?.text()?;
        let (before, mut runs, mut spent) = (self.cpu_seconds()?, 0.0, 0.0);
        while spent < LEAST_CPU_SECONDS {
            self.get(route)?.bytes()?;
            (runs, spent) = (runs + 1.0, self.cpu_seconds()? - before);
        }
        Ok((spent * 1e3 / runs, reply))
    }

    pub fn count_lines(&self, route: &str) -> Result<u64> {
        let (mut reply, mut lines) = (BufReader::with_capacity(1 << 16, self.get(route)?), 0);
        while reply.skip_until(b'\n')? > 0 {
            lines += 1;
        }
        Ok(lines)
    }

    /// With its write-ahead log.
    pub fn history_bytes(&self) -> Result<u64> {
        let size = |file| Ok(self.folder.join("data").join(file).metadata()?.len());
        ["history.sqlite", "history.sqlite-wal"].into_iter().map(size).sum()
    }

    fn proc(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id()))?)
    }

    /// User and system time of all its threads.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = self.proc("stat")?;
        let ticks = stat.rsplit(") ").take(1).flat_map(|fields| fields.split(' ')).skip(11).take(2);
        let ticks = ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }

    pub fn peak_mb(&self) -> Result<f64> {
        let status = self.proc("status")?;
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(peak.context("no VmHWM")?.parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
