//! A real Prometheus on loopback. Only ignored tests may use it.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use super::{Process, Response, client, wait_for, wait_until};

/// A program from the folder that `PEERS` names, such as Prometheus 2.53 or its promtool.
pub fn peer(name: &str) -> PathBuf {
    let folder =
        std::env::var_os("PEERS").expect("PEERS must name the folder with the peers; see .ci/run");
    PathBuf::from(folder).join("usr/bin").join(name)
}

pub struct Prometheus {
    _process: Process,
    _folder: TempDir,
    url: String,
    client: Client,
}

impl Prometheus {
    /// A config with nothing but the interval and the targets.
    pub fn scraping(interval: &str, targets: &[&str]) -> String {
        format!(
            "global: {{scrape_interval: {interval}, evaluation_interval: {interval}}}\n\
             scrape_configs: [{{job_name: sched-exporter, static_configs: [{{targets: {targets:?}}}]}}]\n"
        )
    }

    pub fn start(program: impl Into<PathBuf>, config: &str) -> Prometheus {
        let folder = TempDir::new().unwrap();
        let log = folder.path().join("log");
        std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        let mut command = Command::new(program.into());
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0",
        ]);
        let mut process = Process(
            command.current_dir(&folder).stderr(File::create(&log).unwrap()).spawn().unwrap(),
        );
        let address = wait_for("Prometheus to listen", || {
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "{log}");
            Some(log.split_once("\"Listening on\" address=")?.1.split_once('\n')?.0.to_owned())
        });
        let (url, client) = (format!("http://{address}"), client().build().unwrap());
        wait_until("Prometheus to be ready", || {
            Response::of(client.get(format!("{url}/-/ready"))).status == 200
        });
        Prometheus { _process: process, _folder: folder, url, client }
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
