//! Whether a pod is a victim or a finished task, and the events that say so.

use std::time::Duration;

use super::documents::Uid;
use super::record::{Mark, Presence, Record, Report, Start, Verdict};
use crate::event::{Event, Outcome, Resources, Type, Veto, Victim};
use crate::source::{job_label, label};
use crate::time::Time;

/// A pod's times are cut to whole seconds, and an Event's is taken a moment after the deletion.
const SLACK: Duration = Duration::from_secs(2);

/// How long nothing more has been heard of a pod, with both collections being read.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Waited {
    NotAtAll,
    /// Enough for Events that were written together to have come together.
    Briefly,
    Fully,
}

pub enum Fate<'a> {
    /// It lives, or it vanished and nothing tells when.
    Open,
    Victim {
        at: Time,
        report: Option<&'a Report>,
    },
    Finished {
        at: Time,
        wait: Waited,
    },
}

fn is_by(time: Time, other: Time) -> bool {
    time <= other.plus(SLACK)
}

impl Record {
    pub fn fate(&self) -> Fate<'_> {
        if self.is_counted {
            return Fate::Open;
        }
        let report = self.first_report();
        let victim = |at| Fate::Victim { at: report.map_or(at, |report| report.at), report };
        let is_deleted = self.leaving.is_some() || self.presence == Presence::Gone;
        match (self.mark, report) {
            (Mark::Before(at), _) if is_deleted || report.is_some() => return victim(at),
            (Mark::Together(at), _) => {
                let at = report.map_or(at, |report| report.at);
                if self.leaving.is_some_and(|leaving| is_by(at, leaving)) {
                    return victim(at);
                }
            }
            (Mark::None, Some(report)) if self.is_victim_by(report) => return victim(report.at),
            _ => {}
        }
        let wait = match self.mark {
            Mark::Before(_) => Waited::Fully,
            _ if self.leaving.is_some() => Waited::Briefly,
            _ => Waited::NotAtAll,
        };
        self.ended.map_or(Fate::Open, |at| Fate::Finished { at, wait })
    }

    /// Earlier ones are from when the pod waited at the Permit stage, which it survived.
    fn first_report(&self) -> Option<&Report> {
        let since = match self.mark {
            Mark::Before(at) | Mark::Together(at) => Some(at),
            _ => self.scheduled,
        };
        let applies = |report: &&Report| since.is_none_or(|since| is_by(since, report.at));
        self.reports.iter().filter(applies).min_by_key(|report| report.at)
    }

    /// With no mark: before 1.26, or for a pod that went while nothing was watching.
    fn is_victim_by(&self, report: &Report) -> bool {
        // Until the pod is over, a mark that came after its deletion may still be on its way.
        let is_over = self.ended.is_some() || self.presence != Presence::Listed;
        let was_the_cause = match self.leaving {
            Some(leaving) => is_by(report.at, leaving) && is_by(leaving, report.at),
            None => self.ended.is_none(),
        };
        is_over && was_the_cause && !report.is_baseline
    }
}

/// Makes the events about one pod.
pub struct Subject<'a> {
    pub scheduler: &'a str,
    pub uid: Uid,
    pub record: &'a Record,
}

impl<'a> Subject<'a> {
    fn event(&self, r#type: Type) -> Event<'a> {
        Event {
            scheduler: self.scheduler.into(),
            tenant: label(&self.record.tenant),
            job: job_label(&self.record.job),
            ..Event::new(r#type)
        }
    }

    /// The id still holds when the record is gone and a very late Event brings the pod up again.
    fn only_event(&self, r#type: Type) -> Event<'a> {
        Event {
            id: format!("pod {:x}", u64::from_le_bytes(self.uid.0)).into(),
            ..self.event(r#type)
        }
    }

    fn resources(&self) -> Resources<'a> {
        self.record.resources.iter().map(|(name, amount)| (name.into(), *amount)).collect()
    }

    fn runtime(&self, end: Time) -> Option<f64> {
        match self.record.start {
            Start::Unknown => None,
            Start::NotYet => Some(0.0),
            Start::At(start) => Some(end.since(start).as_secs_f64()),
        }
    }

    pub fn placement(&self, wait: Option<Duration>) -> Event<'a> {
        Event {
            outcome: Some(Outcome::Assigned),
            wait_seconds: wait.map(|wait| wait.as_secs_f64()),
            ..self.only_event(Type::OfferEvaluation)
        }
    }

    /// The message does not say which reasons share a node, so each is a veto of its own.
    pub fn unschedulable(&self, verdict: &'a Verdict) -> impl Iterator<Item = Event<'a>> {
        let times = f64::from(verdict.times);
        let vetoes = verdict.rejections.iter().map(move |rejection| Event {
            count: Some(times * f64::from(rejection.nodes)),
            vetoes: vec![Veto {
                kind: rejection.kind.as_str().into(),
                reason: rejection.reason.as_str().into(),
                dynamic: None,
            }],
            ..self.event(Type::Veto)
        });
        let outcome = Some(Outcome::Unassigned);
        vetoes.chain([Event { count: Some(times), outcome, ..self.event(Type::OfferEvaluation) }])
    }

    pub fn preemption(&self, at: Time, by_tenant: &'a str, by_job: &'a str) -> Event<'a> {
        let victim = Victim {
            tenant: label(&self.record.tenant),
            job: job_label(&self.record.job),
            tier: label(&self.record.tier),
            task: label(&self.record.name),
            resources: self.resources(),
            runtime_seconds: self.runtime(at),
            lost_seconds: None,
            node: Default::default(),
        };
        Event {
            tenant: label(by_tenant),
            job: label(by_job),
            time: Some(at),
            victims: vec![victim],
            ..self.only_event(Type::Preemption)
        }
    }

    /// A pod that never started, or that asked for nothing, adds nothing.
    pub fn finish(&self, at: Time) -> Option<Event<'a>> {
        let has_cost =
            matches!(self.record.start, Start::At(_)) && !self.record.resources.is_empty();
        has_cost.then(|| Event {
            resources: Some(self.resources()),
            runtime_seconds: self.runtime(at),
            ..self.only_event(Type::TaskFinished)
        })
    }
}
