//! The latest preemptions, one by one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::period::{Earliest, Period, timestamp};
use super::{JobName, Query};
use crate::metrics::UNKNOWN;
use crate::state::{self, Reader};
use crate::time::Time;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Preemptions {
    /// From the oldest preemption that is kept, whether or not it matches.
    pub period: Period,
    /// How many preemptions are kept: the last 1,000, or fewer if they pass 2 MiB.
    pub kept: u64,
    /// How many of those match, listed or not.
    pub matched: u64,
    /// The last to arrive comes first.
    pub preemptions: Vec<Preemption>,
}

/// One decision. `job` is the preemptor.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Preemption {
    /// The event's own `time`, or else `received`.
    pub time: Timestamp,
    pub received: Timestamp,
    #[serde(flatten)]
    pub preemptor: JobName,
    /// How many times this same decision was made.
    pub count: u32,
    /// The first 20 victims of one such decision.
    pub victims: Vec<Victim>,
    pub victims_not_listed: u32,
}

/// One preempted task. A name that the event did not give is empty.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Victim {
    pub tenant: String,
    pub job: String,
    pub tier: String,
    pub task: String,
    pub runtime_seconds: Option<f64>,
    pub lost_seconds: Option<f64>,
    /// Resource-seconds over all `count` decisions, for its first 8 resources. Empty if not known.
    pub lost: BTreeMap<String, f64>,
}

/// The query's job may be the preemptor or a listed victim.
pub fn preemptions(state: &Reader, query: &Query, now: Time) -> Preemptions {
    let (mut since, mut kept, mut matched) = (Earliest::default(), 0, 0);
    let mut preemptions = Vec::new();
    for mut stored in state.read().latest.newest_first() {
        since.note(stored.received);
        kept += 1;
        if stored.job.is_empty() {
            stored.job = UNKNOWN;
        }
        let victims = stored.victims.iter().map(|victim| (victim.tenant, victim.job));
        let mut parties = victims.chain([(stored.tenant, stored.job)]);
        if parties.any(|(tenant, job)| query.matches_job([stored.scheduler, tenant, job])) {
            matched += 1;
            if preemptions.len() < query.limit() {
                preemptions.push(Preemption::from(stored));
            }
        }
    }
    Preemptions { period: since.until(now), kept, matched, preemptions }
}

impl From<state::Preemption<'_>> for Preemption {
    fn from(stored: state::Preemption<'_>) -> Preemption {
        let received = timestamp(stored.received);
        let exact = |seconds: f64| Timestamp::from_millisecond((seconds * 1e3).round() as i64).ok();
        Preemption {
            time: stored.time.and_then(exact).unwrap_or(received),
            received,
            preemptor: [stored.scheduler, stored.tenant, stored.job].into(),
            count: stored.count,
            victims_not_listed: stored.victim_count.saturating_sub(stored.victims.len() as u32),
            victims: stored.victims.into_iter().map(Victim::from).collect(),
        }
    }
}

impl From<state::PreemptedTask<'_>> for Victim {
    fn from(stored: state::PreemptedTask<'_>) -> Victim {
        Victim {
            tenant: stored.tenant.into(),
            job: stored.job.into(),
            tier: stored.tier.into(),
            task: stored.task.into(),
            runtime_seconds: stored.runtime_seconds,
            lost_seconds: stored.lost_seconds,
            lost: stored.lost.into_iter().map(|(name, work)| (name.into(), work)).collect(),
        }
    }
}
