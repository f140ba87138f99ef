//! A real Prometheus on loopback. Only ignored tests may use it.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::thread::Builder;

use regex::Regex;
use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use super::{Process, Response, client, wait_for, wait_until};

#[derive(Clone, Copy, Debug)]
pub enum Version {
    /// The 2.42 that is installed with Debian 12.
    Oldest,
    /// 2.53, the last of 2 with long-term support.
    Two,
    Three,
}

impl Version {
    pub const ALL: [Version; 3] = [Version::Oldest, Version::Two, Version::Three];

    /// A program that came with this Prometheus, such as promtool.
    pub fn program(self, name: &str) -> Command {
        let peers = || {
            let folder = std::env::var_os("PEERS");
            PathBuf::from(folder.expect("PEERS must name the folder with the peers; see .ci/run"))
        };
        Command::new(match self {
            Version::Oldest => name.into(),
            Version::Two => peers().join("usr/bin").join(name),
            Version::Three => peers().join("newest/usr/bin").join(name),
        })
    }
}

/// Runs a test with Prometheus 2.53 and with 3. The two run at once, since they mostly wait.
pub fn on_both_majors(test: impl Fn(Version) + Sync) {
    std::thread::scope(|scope| {
        for version in [Version::Two, Version::Three] {
            let (thread, test) = (Builder::new().name(format!("Prometheus {version:?}")), &test);
            thread.spawn_scoped(scope, move || test(version)).unwrap();
        }
    });
}

pub struct Prometheus {
    processes: Vec<Process>,
    folder: TempDir,
    url: String,
    client: Client,
}

impl Prometheus {
    /// A config with nothing but the interval and the target.
    pub fn scraping(interval: &str, target: &str) -> String {
        format!(
            "global: {{scrape_interval: {interval}}}\n\
             scrape_configs: [{{job_name: sched-exporter, static_configs: [{{targets: [{target:?}]}}]}}]\n"
        )
    }

    pub fn start(version: Version, config: &str) -> Prometheus {
        let folder = TempDir::new().unwrap();
        let log = folder.path().join("log");
        std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        let mut command = version.program("prometheus");
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0",
            "--web.enable-remote-write-receiver",
            "--enable-feature=exemplar-storage",
        ]);
        let mut process = Process(
            command.current_dir(&folder).stderr(File::create(&log).unwrap()).spawn().unwrap(),
        );
        let listening = Regex::new(r#""Listening on".* address=(\S+)\s"#).unwrap();
        let address = wait_for("Prometheus to listen", || {
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "{log}");
            Some(listening.captures(&log)?[1].to_owned())
        });
        let (url, client) = (format!("http://{address}"), client().build().unwrap());
        wait_until("Prometheus to be ready", || {
            Response::of(client.get(format!("{url}/-/ready"))).status == 200
        });
        Prometheus { processes: vec![process], folder, url, client }
    }

    /// A Prometheus that scrapes nothing, and stores what a vmagent with this config scrapes.
    pub fn fed_by_vmagent(config: &str) -> Prometheus {
        let mut prometheus = Prometheus::start(Version::Three, "");
        std::fs::write(prometheus.folder.path().join("vmagent.yml"), config).unwrap();
        let mut vmagent = Version::Three.program("vmagent");
        vmagent.current_dir(&prometheus.folder).args([
            "-promscrape.config=vmagent.yml",
            "-httpListenAddr=127.0.0.1:0",
            "-loggerLevel=ERROR",
            &format!("-remoteWrite.url={}/api/v1/write", prometheus.url),
            "-remoteWrite.forcePromProto",
            // Prometheus refuses samples that are out of order.
            "-remoteWrite.queues=1",
        ]);
        prometheus.processes.insert(0, Process(vmagent.spawn().unwrap()));
        prometheus
    }

    /// The `data` of a call to its API.
    #[track_caller]
    pub fn api(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let request = self.client.get(format!("{}/api/v1/{path}", self.url)).query(parameters);
        Response::of(request).expect(200).json()["data"].take()
    }

    /// The series of an instant query.
    #[track_caller]
    pub fn query(&self, query: &str) -> Vec<Value> {
        serde_json::from_value(self.api("query", &[("query", query)])["result"].take()).unwrap()
    }

    /// The value of the query's first series, if it has any.
    #[track_caller]
    pub fn value(&self, query: &str) -> Option<f64> {
        self.query(query).first()?["value"][1].as_str()?.parse().ok()
    }
}
