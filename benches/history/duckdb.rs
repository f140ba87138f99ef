//! DuckDB's command line program, on one thread.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const RUNS: usize = 5;

pub struct DuckDb {
    program: PathBuf,
    folder: PathBuf,
}

impl DuckDb {
    pub fn new(program: &Path, folder: &Path) -> Result<DuckDb> {
        let program =
            program.canonicalize().with_context(|| format!("no {}", program.display()))?;
        Ok(DuckDb { program, folder: folder.into() })
    }

    fn run(&self, script: &str) -> Result<String> {
        let mut child = Command::new(&self.program)
            .args(["-bail", "-csv", "-noheader"])
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        child.stdin.take().context("no pipe")?.write_all(script.as_bytes())?;
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "DuckDB failed on: {script}");
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The rows are in order of time, so DuckDB can pass over what lies outside a window.
    pub fn convert_to_parquet(&self) -> Result<()> {
        for table in ["finished", "victims"] {
            self.run(&format!("COPY (FROM '{table}.csv') TO '{table}.parquet';"))?;
            std::fs::remove_file(self.folder.join(format!("{table}.csv")))?;
        }
        Ok(())
    }

    /// The median milliseconds of CPU that the statements take in a warm process, and the first
    /// value that they give.
    pub fn time(&self, statements: &[String]) -> Result<(f64, f64)> {
        let set_up = "SET threads = 1; SET parquet_metadata_cache = true;\n.timer on\n";
        let output =
            self.run(&(set_up.to_owned() + &(statements.join(";\n") + ";\n").repeat(RUNS)))?;
        // Such a line ends with `user 0.012 sys 0.004`.
        let timers =
            output.lines().filter_map(|line| line.strip_prefix("Run Time")?.split_once(" user "));
        let seconds = |(_, times): (_, &str)| times.split(" sys ").map(str::parse::<f64>).sum();
        let seconds = timers.map(seconds).collect::<Result<Vec<f64>, _>>()?;
        ensure!(seconds.len() == RUNS * statements.len(), "cannot read DuckDB's times: {output}");
        let mut runs =
            Vec::from_iter(seconds.chunks(statements.len()).map(|run| run.iter().sum::<f64>()));
        runs.sort_by(f64::total_cmp);
        let first = output.split([',', '\n']).next().unwrap_or_default();
        Ok((runs[RUNS / 2] * 1e3, first.trim().parse()?))
    }
}
