//! What waits now, and the one sentence that says why.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::placement::Placement;
use super::reasons::{Reasons, VetoReason, Weight};
use super::standing::Standing;
use super::words::{Name, Number};
use super::{Context, scan};
use crate::event::VetoKind;
use crate::metrics::{Family, OTHER};
use crate::time::Time;

/// Enough of a job's reasons to tell whether the first stands alone.
const REASONS_READ: usize = 32;
const REASONS_SAID: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pending {
    pub tasks: u64,
    /// Since when the oldest of them has waited.
    pub since: Timestamp,
    /// The word that the scheduler gave, such as `quota` or `gated`. Empty if it gave none.
    pub reason: String,
    /// How many have waited how long, and why. It is for people, so its wording may change.
    pub sentence: String,
}

/// What a job's series add to its level.
#[derive(Default)]
struct Attempts {
    placement: Placement,
    reasons: Reasons,
    has_ended_tasks: bool,
}

impl Pending {
    /// `None` if nothing of the job waits.
    pub(super) fn of(context: &Context<'_>, names: [&str; 3]) -> Option<Pending> {
        let (tasks, since, reason, may_have_folded) = {
            let state = context.state.read();
            let level = state.pending.of_job(names).filter(|level| level.tasks > 0)?;
            let may_have_folded = state.table.may_have_folded(names[0], names[1]);
            (level.tasks, level.since, level.reason.to_owned(), may_have_folded)
        };
        let attempts = scan::job(context.state, names, |row| {
            let mut has_ended_tasks = false;
            let (_, placement) = Standing::of(row, |series| {
                has_ended_tasks |= matches!(
                    series.family(),
                    Family::EndedResourceSeconds | Family::PreemptedTasks
                );
            });
            let reasons = Reasons::of(row, &placement, Some(since), REASONS_READ, context.now);
            Attempts { placement, reasons, has_ended_tasks }
        });
        let attempts = attempts.unwrap_or_else(|| Attempts {
            placement: Placement::of_no_series(may_have_folded),
            ..Attempts::default()
        });
        let why = match names[2] {
            OTHER => "they are of jobs that limits.max-series had no room for".into(),
            _ => attempts.why(tasks, &reason),
        };
        let sentence = format!("{} {}: {why}", attempts.who(tasks), waited(since, context.now));
        Some(Pending { tasks, since: since.timestamp(), reason, sentence })
    }
}

impl Attempts {
    /// Nothing tells how many tasks run. But until one ends, they are those that were placed.
    fn who(&self, tasks: u64) -> String {
        let verb = if tasks == 1 { "has" } else { "have" };
        match self.placement.attempts.success.count {
            placed @ 1.. if !self.has_ended_tasks && !self.placement.incomplete => {
                let all = tasks.saturating_add(placed).with_noun("task");
                format!("{} of {all} {verb} waited", tasks.figure())
            }
            _ => format!("{} {verb} waited", tasks.with_noun("task")),
        }
    }

    fn why(&self, tasks: u64, word: &str) -> String {
        let [they, them, their] =
            if tasks == 1 { ["it", "it", "its"] } else { ["they", "them", "their"] };
        let weight = self.reasons.listed.first().map_or(Weight::Past, |first| first.weight);
        let leading = Vec::from_iter(self.reasons.listed.iter().filter(|it| it.weight == weight));
        let said = || leading.iter().copied().take(REASONS_SAID);
        match (word, weight) {
            ("gated", _) => format!("a scheduling gate holds {them} back"),
            ("admission_check", _) => format!("{their} quota is reserved, but a check is not done"),
            ("throttled", _) => format!("the scheduler holds {them} back for failing too often"),
            ("queued", Weight::Past) => format!("{their} queue has not admitted {them} yet"),
            ("queue", _) => format!("{their} queue does not admit {them}"),
            ("gang", _) => format!("{their} gang cannot be placed as a whole"),
            ("quota" | "quota_limit", _) | (_, Weight::Quota) => {
                format!("{their} quota has no room for {them}")
            }
            (_, Weight::Blocks | Weight::Maintenance) => {
                let (nodes, is_one) = match self.nodes(&leading) {
                    Some(nodes) => (nodes.with_noun("node"), nodes == 1),
                    None => ("nodes".into(), false),
                };
                format!("the {nodes} that {they} may use {}", faults(said(), is_one))
            }
            (_, Weight::NotItsNode) => {
                format!("no node meets {their} constraints ({})", either(said()))
            }
            (_, Weight::Other) => format!("the nodes were turned down ({})", either(said())),
            ("", Weight::Past) if self.placement.incomplete => {
                "the reason is not known, since limits.max-series had no room for it".into()
            }
            ("", Weight::Past) => "the scheduler has given no reason".into(),
            (word, Weight::Past) => format!("the scheduler's reason is {}", word.shown()),
        }
    }

    /// How many nodes the leading reason holds on. Series keep sums, so this is known only if it
    /// stands alone, and every failed attempt seems to have found the same.
    fn nodes(&self, leading: &[&VetoReason]) -> Option<u64> {
        let ([only], failed) = (leading, self.placement.attempts.failed.count) else { return None };
        let present = || self.reasons.listed.iter().filter(|it| it.weight > Weight::Past);
        let vetoes = present().map(|reason| reason.count).fold(0, u64::saturating_add);
        let is_steady = !self.placement.incomplete
            && vetoes == self.placement.vetoed_offers.total()
            && present().all(|reason| reason.count.checked_rem(failed) == Some(0));
        is_steady.then(|| only.count / failed)
    }
}

/// What is wrong with the nodes: `lack GPUs or memory`.
fn faults<'r>(reasons: impl Iterator<Item = &'r VetoReason> + Clone, is_one: bool) -> String {
    let [lack, are] = if is_one { ["lacks", "is"] } else { ["lack", "are"] };
    let of_kind = |kind: VetoKind| reasons.clone().filter(move |it| it.kind == kind.name());
    let lacked = of_kind(VetoKind::InsufficientResources).map(|it| match it.reason.as_str() {
        "" => "resources".into(),
        "cpu" => "CPUs".into(),
        "gpu" => "GPUs".into(),
        "disk" => "disk space".into(),
        "pods" => "room for more pods".into(),
        "ports" => "free ports".into(),
        other => other.shown(),
    });
    let faults = [
        (Vec::from_iter(lacked).join(" or "), format!("{lack} "), ""),
        (
            either(of_kind(VetoKind::LimitNotSatisfied)),
            format!("{are} ruled out by other tasks ("),
            ")",
        ),
        (either(of_kind(VetoKind::Maintenance)), format!("{are} under maintenance ("), ")"),
    ];
    let found = faults.into_iter().filter(|(what, ..)| !what.is_empty());
    Vec::from_iter(found.map(|(what, before, after)| before + &what + after)).join(", or ")
}

fn either<'r>(reasons: impl Iterator<Item = &'r VetoReason>) -> String {
    let word =
        |it: &'r VetoReason| if it.reason.is_empty() { it.kind.shown() } else { it.reason.shown() };
    Vec::from_iter(reasons.map(word)).join(", ")
}

/// In its two largest units: `3 h 2 min`.
fn waited(since: Time, now: Time) -> String {
    let seconds = now.since(since).as_secs();
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    match (hours, minutes % 60) {
        (0, 0) => format!("{seconds} s"),
        (0, minutes) => format!("{minutes} min"),
        (..48, 0) => format!("{hours} h"),
        (..48, minutes) => format!("{hours} h {minutes} min"),
        _ if hours % 24 == 0 => format!("{} days", hours / 24),
        _ => format!("{} days {} h", hours / 24, hours % 24),
    }
}
