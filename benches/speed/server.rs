//! A server under test: pinned to a core, with its CPU time and memory read from /proc.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::thread::{CpuSet, sched_setaffinity};
use tempfile::TempDir;

use crate::client::{self, Requests};

pub const SERVER_CORE: usize = 0;
pub const LOAD_CORE: usize = 1;

/// What Prometheus sends.
pub const PLAIN: &str = "X-Prometheus-Scrape-Timeout-Seconds: 10\r\n";
pub const GZIP: &str = "X-Prometheus-Scrape-Timeout-Seconds: 10\r\nAccept-Encoding: gzip\r\n";

/// Pins this thread, and so what it starts.
pub fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().for_each(|core| set.set(*core));
    sched_setaffinity(None, &set).context("the benchmark needs two cores")
}

/// On the build's disk, since the system's temporary folder may be in memory, where a sync is free.
pub fn scratch() -> Result<TempDir> {
    Ok(TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?)
}

pub struct Server {
    child: Child,
    command: Command,
    cores: &'static [usize],
    pub folder: TempDir,
    pub address: String,
    pub tls: Option<Arc<rustls::ClientConfig>>,
}

/// What one run took, for each event or series.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu_ns: f64,
    pub wall_ns: f64,
}

impl Server {
    pub async fn exporter(binary: &Path, flags: &[&str]) -> Result<Server> {
        Server::start(binary, "--web.listen-address", flags, &[SERVER_CORE]).await
    }

    pub async fn start(
        program: &Path,
        listen_flag: &str,
        flags: &[&str],
        cores: &'static [usize],
    ) -> Result<Server> {
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let (folder, program) = (
            scratch()?,
            program.canonicalize().with_context(|| format!("no {}", program.display()))?,
        );
        let mut command = Command::new(program);
        command
            .arg(format!("{listen_flag}={address}"))
            .args(flags)
            .current_dir(&folder)
            .stderr(Stdio::null());
        let server = Server {
            child: spawn(&mut command, cores)?,
            command,
            cores,
            folder,
            address,
            tls: None,
        };
        wait(async || Ok(tokio::net::TcpStream::connect(&server.address).await.map(drop)?)).await?;
        Ok(server)
    }

    /// Kills it, and returns how long it takes to be ready again.
    pub async fn restart(&mut self) -> Result<Duration> {
        self.child.kill()?;
        self.child.wait()?;
        let started = Instant::now();
        self.child = spawn(&mut self.command, self.cores)?;
        wait(async || client::fetch(self, "/-/ready", "").await).await?;
        Ok(started.elapsed())
    }

    /// Runs another command of the same program to its end, on the same cores and in the same folder.
    pub async fn run(&self, arguments: &[&str]) -> Result<()> {
        let mut command = Command::new(self.command.get_program());
        command
            .args(arguments)
            .current_dir(&self.folder)
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let child = spawn(&mut command, self.cores)?;
        let output = tokio::task::spawn_blocking(|| child.wait_with_output()).await??;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// It changes when a checkpoint is complete.
    pub fn oldest_journal(&self) -> Result<Option<OsString>> {
        let files = std::fs::read_dir(self.folder.path().join("data"))?.flatten();
        let names = files.map(|file| file.file_name());
        Ok(names.filter(|name| name.to_string_lossy().starts_with("journal-")).min())
    }

    fn proc(&self, file: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id()))?)
    }

    /// User and system time of all its threads.
    fn cpu_seconds(&self) -> Result<f64> {
        let stat = self.proc("stat")?;
        let ticks = stat.rsplit(") ").take(1).flat_map(|fields| fields.split(' ')).skip(11).take(2);
        Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()?
            / rustix::param::clock_ticks_per_second() as f64)
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        let status = self.proc("status")?;
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(peak.context("no VmHWM")?.parse::<f64>()? * 1024.0 / 1e6)
    }

    pub async fn cost(&self, units: usize, work: impl Future<Output = Result<()>>) -> Result<Cost> {
        let (cpu, started) = (self.cpu_seconds()?, Instant::now());
        work.await?;
        let each = 1e9 / units as f64;
        Ok(Cost {
            cpu_ns: (self.cpu_seconds()? - cpu) * each,
            wall_ns: started.elapsed().as_secs_f64() * each,
        })
    }

    pub async fn post_cost(
        &self,
        requests: &Requests,
        connections: usize,
        count: usize,
    ) -> Result<Cost> {
        let work = async {
            client::post(self, requests, connections, |sent| sent < count).await.map(drop)
        };
        self.cost(count * requests.events, work).await
    }

    /// The same for the exporter, until its history has caught up, and with a check that its series
    /// count every event.
    pub async fn counted_cost(
        &self,
        requests: &Requests,
        connections: usize,
        count: usize,
    ) -> Result<Cost> {
        let before = self.events_counted().await?;
        let work = async {
            client::post(self, requests, connections, |sent| sent < count).await?;
            client::fetch(self, "/api/v1/preemptions?scheduler=none", "").await
        };
        let cost = self.cost(count * requests.events, work).await?;
        let (counted, sent) =
            (self.events_counted().await? - before, (count * requests.events) as f64);
        ensure!(counted == sent, "{sent} events were sent and {counted} counted");
        Ok(cost)
    }

    async fn events_counted(&self) -> Result<f64> {
        let one_for_each_event = [
            "sched_vetoed_offers_total",
            "sched_placement_attempts_total",
            "sched_slot_searches_total",
            "sched_preemptor_decisions_total",
        ];
        self.sum(&one_for_each_event).await
    }

    pub async fn fetch_cost(
        &self,
        path: &str,
        headers: &str,
        times: usize,
        units_each: usize,
    ) -> Result<Cost> {
        let work = async {
            for _ in 0..times {
                client::fetch(self, path, headers).await?;
            }
            Ok(())
        };
        self.cost(times * units_each, work).await
    }

    pub fn http(&self) -> Result<(reqwest::Client, String)> {
        let client = reqwest::Client::builder().no_proxy().no_gzip();
        Ok(match &self.tls {
            Some(tls) => (
                client.tls_backend_preconfigured((**tls).clone()).build()?,
                format!("https://{}", self.address),
            ),
            None => (client.tls_certs_only([]).build()?, format!("http://{}", self.address)),
        })
    }

    pub async fn metrics(&self) -> Result<String> {
        let (client, url) = self.http()?;
        Ok(client.get(format!("{url}/metrics")).send().await?.error_for_status()?.text().await?)
    }

    /// The sum of all series of these families.
    pub async fn sum(&self, families: &[&str]) -> Result<f64> {
        let text = self.metrics().await?;
        let lines = text.lines().filter(|line| {
            line.split(['{', ' ']).next().is_some_and(|name| families.contains(&name))
        });
        Ok(lines
            .filter_map(|line| line.rsplit(' ').next())
            .map(str::parse::<f64>)
            .sum::<Result<_, _>>()?)
    }

    pub async fn series(&self) -> Result<usize> {
        Ok(self.sum(&["sched_exporter_series"]).await? as usize)
    }
}

fn spawn(command: &mut Command, cores: &[usize]) -> Result<Child> {
    pin(cores)?;
    let child = command.spawn();
    pin(&[LOAD_CORE])?;
    Ok(child?)
}

async fn wait(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    while let Err(error) = attempt().await {
        ensure!(started.elapsed() < Duration::from_secs(60), "the server did not start: {error}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(())
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
