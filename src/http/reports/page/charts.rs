//! Reports laid out for drawing: their units, lengths and shades.

use crate::report::words::{Number, Unit};
use crate::report::{
    Bucket, Counterparts, Flows, JobName, JobTotals, Jobs, Loss, Offers, Preemption, Query,
};

/// The stylesheet has a colour for each.
const SHADES: f64 = 5.0;
const LISTED_VICTIM_JOBS: usize = 3;

/// The scale of a chart of losses. It measures work, or tasks if no work is known.
pub(super) struct Scale {
    pub unit: Unit,
    most: Loss,
}

impl Scale {
    fn new(resource: &str, losses: impl Iterator<Item = Loss>) -> Scale {
        let most = losses.fold(Loss::default(), |most, loss| Loss {
            work: most.work.max(loss.work),
            tasks: most.tasks.max(loss.tasks),
        });
        Scale { unit: Unit::fitting(resource, most.work), most }
    }

    pub fn of_flows(resource: &str, flows: &Flows) -> Scale {
        Scale::new(resource, flows.cells.iter().flatten().copied())
    }

    pub fn of_jobs(report: &Jobs) -> Scale {
        Scale::new(&report.resource, report.jobs.iter().flat_map(|job| [job.lost, job.caused]))
    }

    pub fn has_work(&self) -> bool {
        self.most.work > 0.0
    }

    /// From 0 to 1.
    pub fn share(&self, loss: &Loss) -> f64 {
        if self.has_work() {
            loss.work.per(self.most.work)
        } else {
            loss.tasks.per(self.most.tasks)
        }
    }

    /// The square root keeps small cells apart when one cell dwarfs them.
    pub fn shade(&self, loss: &Loss) -> u8 {
        ((self.share(loss).sqrt() * SHADES).ceil() as u8).max(u8::from(!loss.is_nothing()))
    }
}

/// A bar's length, in which nothing that is there is too short to see.
pub(super) fn length(share: impl Number) -> String {
    let least = if share.float() > 0.0 { 0.6 } else { 0.0 };
    format!("{:.1}%", (100.0 * share.float()).clamp(least, 100.0))
}

/// Jobs and their losses, as bars.
pub(super) struct Bars<'r> {
    pub scale: Scale,
    pub rows: Vec<(&'r JobName, Loss)>,
}

impl<'r> Bars<'r> {
    pub fn lost(resource: &str, jobs: &'r [JobTotals]) -> Bars<'r> {
        Bars::new(resource, jobs.iter().map(|job| (&job.name, job.lost)))
    }

    pub fn caused(resource: &str, jobs: &'r [JobTotals]) -> Bars<'r> {
        Bars::new(resource, jobs.iter().map(|job| (&job.name, job.caused)))
    }

    pub fn counterparts(resource: &str, others: &'r Counterparts) -> Bars<'r> {
        Bars::new(resource, others.jobs.iter().map(|other| (&other.name, other.loss)))
    }

    fn new(resource: &str, rows: impl Iterator<Item = (&'r JobName, Loss)>) -> Bars<'r> {
        let rows: Vec<_> = rows.collect();
        Bars { scale: Scale::new(resource, rows.iter().map(|(_, loss)| *loss)), rows }
    }
}

/// Each bucket from the first that is used to the last, with its share of the fullest.
pub(super) fn columns(offers: &Offers) -> Vec<(&Bucket, f64)> {
    let is_used = |bucket: &Bucket| bucket.attempts > 0;
    let end = offers.spread.iter().rposition(is_used).map_or(0, |last| last + 1);
    let fullest = offers.spread.iter().map(|bucket| bucket.attempts).max().unwrap_or(0);
    (offers.spread[..end].iter().skip_while(|bucket| !is_used(bucket)))
        .filter(|bucket| bucket.most.is_none_or(|most| most >= bucket.least))
        .map(|bucket| (bucket, bucket.attempts.per(fullest)))
        .collect()
}

pub(super) fn range(bucket: &Bucket) -> String {
    match bucket.most {
        None => format!("{}+", bucket.least.figure()),
        Some(most) if most == bucket.least => most.figure(),
        Some(most) => format!("{}–{}", bucket.least.figure(), most.figure()),
    }
}

/// The tasks that one job lost to one decision.
pub(super) struct VictimJob {
    pub name: JobName,
    pub tasks: u64,
    /// `None` if it is not known in this resource.
    pub work: Option<f64>,
    pub longest_runtime: Option<f64>,
}

/// The first few jobs among a decision's victims, with the query's job first, and how many
/// tasks that leaves out.
pub(super) fn victim_jobs(
    preemption: &Preemption,
    resource: &str,
    query: &Query,
) -> (Vec<VictimJob>, u64) {
    let (scheduler, count) = (preemption.preemptor.scheduler.as_str(), preemption.count);
    let mut jobs: Vec<VictimJob> = Vec::new();
    for victim in &preemption.victims {
        let name = JobName::from([scheduler, &victim.tenant, &victim.job]);
        let position = jobs.iter().position(|job| job.name == name).unwrap_or_else(|| {
            jobs.push(VictimJob { name, tasks: 0, work: None, longest_runtime: None });
            jobs.len() - 1
        });
        let job = &mut jobs[position];
        job.tasks += count;
        job.work =
            job.work.into_iter().chain(victim.lost.get(resource).copied()).reduce(|a, b| a + b);
        job.longest_runtime =
            job.longest_runtime.into_iter().chain(victim.runtime_seconds).reduce(f64::max);
    }
    jobs.sort_by_key(|job| !query.matches_job([scheduler, &job.name.tenant, &job.name.job]));
    let rest: u64 = jobs.drain(LISTED_VICTIM_JOBS.min(jobs.len())..).map(|job| job.tasks).sum();
    (jobs, rest + count * preemption.victims_not_listed)
}
