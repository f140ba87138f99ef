//! Prints each comparison as a row, and remembers those that miss their target.

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Verdicts {
    missed: Vec<String>,
}

impl Verdicts {
    pub fn beats(
        &mut self,
        work: &str,
        unit: &str,
        ours: f64,
        (peer, theirs): (&str, f64),
        target: f64,
    ) {
        let ratio = theirs / ours;
        println!("| {work} | {ours:.0} {unit} | {peer}, {theirs:.0} {unit} | {ratio:.1}x less |");
        self.require(ratio >= target, || format!("{work}: {ratio:.2}x less, not {target}x"));
    }

    pub fn stays_within(
        &mut self,
        work: &str,
        unit: &str,
        with: f64,
        (base, without): (&str, f64),
        target: f64,
    ) {
        let ratio = with / without;
        println!("| {work} | {with:.0} {unit} | {base}, {without:.0} {unit} | {ratio:.2}x |");
        self.require(ratio <= target, || format!("{work}: {ratio:.2}x, not within {target}x"));
    }

    pub fn require(&mut self, is_met: bool, otherwise: impl FnOnce() -> String) {
        self.missed.extend((!is_met).then(otherwise));
    }

    pub fn conclude(self) -> Result<()> {
        ensure!(self.missed.is_empty(), "targets were missed:\n  {}", self.missed.join("\n  "));
        Ok(())
    }
}
