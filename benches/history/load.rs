//! The seeded events, which are posted in order of time and written as CSV for DuckDB.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{BufWriter, Write as _};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;
use jiff::Timestamp;

use crate::Options;
use crate::exporter::Exporter;

const DAY_MS: u64 = 86_400_000;
const JOBS: u64 = 4000;
const TENANTS: u64 = 100;
/// The jobs of the first fifth of the tenants preempt those of the rest.
const PREEMPTING_TENANTS: u64 = 20;
const NODES: u32 = 2000;
const VICTIMS_A_FINISHED_TASK: u64 = 5;
const BODY_BYTES: usize = 900 << 10;

pub struct Load {
    random: Rng,
    start_ms: u64,
    days: u64,
    victims: u64,
    new_jobs: u64,
    folder: PathBuf,
    body: String,
}

impl Load {
    pub fn new(now: Timestamp, options: &Options, folder: &Path) -> Load {
        let Options { days, victims, new_jobs, .. } = *options;
        let start_ms = now.as_millisecond() as u64 - days * DAY_MS;
        let (random, folder, body) = (Rng::with_seed(1), folder.into(), String::new());
        Load { random, start_ms, days, victims, new_jobs, folder, body }
    }

    fn time(&self, number: u64, of_all: u64) -> u64 {
        self.start_ms + number * self.days * DAY_MS / of_all
    }

    fn job(&mut self, tenants: std::ops::Range<u64>, time: u64) -> (String, String) {
        let tenant = self.random.u64(tenants);
        let job = match self.new_jobs / TENANTS {
            0 => self.random.u64(..JOBS / TENANTS),
            each => (time - self.start_ms) / DAY_MS * each + self.random.u64(..each),
        };
        (format!("team-{tenant}"), format!("service-{}", tenant + TENANTS * job))
    }

    /// Cores, bytes, GPUs and seconds; and the same as members of an event.
    fn task(&mut self) -> (u64, u64, u64, f64, String) {
        let random = &mut self.random;
        let (cpu, memory) = (random.u64(1..16), random.u64(1..64) << 30);
        let (gpu, runtime) = ([0, 0, 1, 8][random.usize(..4)], random.u32(1000..86_400_000));
        let runtime = f64::from(runtime) / 1e3;
        let gpus = if gpu > 0 { format!(r#","gpu":{gpu}"#) } else { String::new() };
        let resources = format!(r#"{{"cpu":{cpu},"memory_bytes":{memory}{gpus}}}"#);
        (
            cpu,
            memory,
            gpu,
            runtime,
            format!(r#""resources":{resources},"runtime_seconds":{runtime}"#),
        )
    }

    fn post_if(&mut self, exporter: &Exporter, is_last: bool) -> Result<()> {
        if is_last || self.body.len() > BODY_BYTES {
            exporter.post(&self.body)?;
            self.body.clear();
        }
        Ok(())
    }

    /// Each decision has an id and one or two victims. Returns how many victims there were.
    pub fn post_victims(&mut self, exporter: &Exporter) -> Result<u64> {
        let mut csv = BufWriter::new(File::create(self.folder.join("victims.csv"))?);
        writeln!(
            csv,
            "time,scheduler,preemptor_tenant,preemptor_job,cause,tenant,job,task,tier,node,cpu,memory,gpu,runtime"
        )?;
        let mut sent = 0;
        while sent < self.victims {
            let time = self.time(sent, self.victims);
            let (by_tenant, by_job) = self.job(0..PREEMPTING_TENANTS, time);
            let cause = if self.random.u8(..5) == 0 { "reclaim" } else { "priority" };
            write!(
                self.body,
                r#"{{"type":"preemption","id":"{sent}","time":{time},"scheduler":"east","tenant":"{by_tenant}","job":"{by_job}","tier":"prod","cause":"{cause}","victims":["#
            )?;
            for _ in 0..self.random.u8(1..=2) {
                let (tenant, job) = self.job(PREEMPTING_TENANTS..TENANTS, time);
                let (cpu, memory, gpu, runtime, members) = self.task();
                let task = format!(
                    "{job}-{:010x}-{:05x}",
                    self.random.u64(..1 << 40),
                    self.random.u32(..1 << 20)
                );
                let (tier, node) =
                    (["batch", "spot"][self.random.usize(..2)], self.random.u32(..NODES));
                write!(
                    self.body,
                    r#"{{"tenant":"{tenant}","job":"{job}","task":"{task}","tier":"{tier}","node":"node-{node}",{members}}},"#
                )?;
                writeln!(
                    csv,
                    "{time},east,{by_tenant},{by_job},{cause},{tenant},{job},{task},{tier},node-{node},{cpu},{memory},{gpu},{runtime}"
                )?;
                sent += 1;
            }
            self.body.pop();
            self.body.push_str("]}\n");
            self.post_if(exporter, sent >= self.victims)?;
        }
        csv.flush()?;
        Ok(sent)
    }

    pub fn post_finished_tasks(&mut self, exporter: &Exporter) -> Result<()> {
        let mut csv = BufWriter::new(File::create(self.folder.join("finished.csv"))?);
        writeln!(csv, "time,tenant,cpu,memory,gpu,runtime")?;
        let tasks = self.victims.div_ceil(VICTIMS_A_FINISHED_TASK);
        for number in 0..tasks {
            let time = self.time(number, tasks);
            let ((tenant, job), (cpu, memory, gpu, runtime, members)) =
                (self.job(0..TENANTS, time), self.task());
            writeln!(
                self.body,
                r#"{{"type":"task_finished","id":"{number}","time":{time},"scheduler":"east","tenant":"{tenant}","job":"{job}",{members}}}"#
            )?;
            writeln!(csv, "{time},{tenant},{cpu},{memory},{gpu},{runtime}")?;
            self.post_if(exporter, number + 1 == tasks)?;
        }
        Ok(csv.flush()?)
    }
}
