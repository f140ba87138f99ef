//! Whether a pod is a victim or a finished task. The first row that fits applies.
//!
//! | The pod | Outcome |
//! |---|---|
//! | was marked before its deletion, or an Event about it or its group explains the deletion | a victim, of the earliest such sign |
//! | ran beside a victim of its run, and failed or was deleted by soon after that had gone | a victim, with the cause `gang` |
//! | has ended | a finished task |
//! | any other | open |

use std::time::Duration;

use super::pod::MarkOrder;
use super::{Cause, Eviction, Loss, PodState, Preemptor, Presence, SLACK, whole_seconds};
use crate::source::kubernetes::key::Key;
use crate::time::Time;

/// How long nothing more has been heard of a pod, while all collections were being read.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Waited {
    NotAtAll,
    /// Enough for Events that were written together to have come together.
    Briefly,
    /// All of `event-wait`.
    Fully,
}

pub enum Outcome {
    /// It lives, or it vanished and nothing tells when.
    Open,
    Victim(Victim),
    /// Unless a sign of preemption comes within `wait`.
    Finished {
        at: Option<Time>,
        wait: Waited,
    },
}

pub struct Victim {
    /// When its work stopped.
    pub at: Time,
    pub cause: Cause,
    pub preemptor: Preemptor,
    /// The node and the time by which to look for a nominee.
    pub scene: (Key, Time),
    pub decision: Option<Key>,
}

impl PodState {
    /// Whether it has been told to stop, or has stopped. Only then can signs about others apply.
    pub fn is_stopping(&self) -> bool {
        self.deletion.is_some() || self.end.is_some() || self.presence == Presence::Gone
    }

    /// `shared` are the evictions of the objects that it belongs to, and `losses` those of its run.
    pub fn outcome(&self, shared: &[Eviction], losses: &[Loss], gang_window: Duration) -> Outcome {
        if self.is_counted {
            return Outcome::Open;
        }
        let victim = self.as_victim(shared).or_else(|| self.as_sibling(losses, gang_window));
        match (victim, self.end) {
            (Some(victim), _) => Outcome::Victim(victim),
            (None, Some(end)) => Outcome::Finished { at: end.at, wait: self.wait_for_signs() },
            (None, None) => Outcome::Open,
        }
    }

    /// When it was deleted or failed, whichever came first. `None` if it succeeded before that.
    fn interrupted(&self) -> Option<Time> {
        let deleted = self.deletion.map(|deletion| deletion.at);
        match self.end.and_then(|end| Some((end.at?, end.has_succeeded))) {
            Some((ended, has_succeeded)) if deleted.is_none_or(|deleted| ended < deleted) => {
                (!has_succeeded).then_some(ended)
            }
            _ => deleted,
        }
    }

    fn wait_for_signs(&self) -> Waited {
        let (is_deleted, is_interrupted) = (self.deletion.is_some(), self.interrupted().is_some());
        // Before 0.14, nothing on a pod shows that Kueue queues its owner.
        let has_late_signs = self.links.has_late_signs || is_deleted && self.links.owner.is_some();
        match self.disruption {
            Some((_, MarkOrder::Before)) => Waited::Fully,
            _ if is_interrupted && has_late_signs => Waited::Fully,
            _ if is_deleted || is_interrupted && self.links.run.is_some() => Waited::Briefly,
            _ => Waited::NotAtAll,
        }
    }

    fn as_victim(&self, shared: &[Eviction]) -> Option<Victim> {
        let own = self.own_eviction();
        let signs = || {
            let shared = shared.iter().filter(|eviction| self.is_taken_by(eviction));
            own.into_iter().chain(shared).filter(|it| it.cause != Some(Cause::NoPreemption))
        };
        let order = |it: &&Eviction| (!it.is_certain, it.at);
        let first = signs().min_by_key(order)?;
        let named = signs().filter(|it| it.preemptor != Preemptor::Unknown).min_by_key(order);
        let named = named.unwrap_or(first);
        let at = self.deletion.filter(|_| first.is_reported_late).map_or(first.at, |it| it.at);
        Some(Victim {
            at,
            cause: named.cause.unwrap_or(Cause::Priority),
            preemptor: named.preemptor.clone(),
            scene: (Key::of(&self.node), at),
            decision: named.decision,
        })
    }

    /// From its condition and from the Events that are about this very pod.
    fn own_eviction(&self) -> Option<&Eviction> {
        // Earlier Events are from when the pod waited at the Permit stage, which it survived.
        let since = self.disruption.as_ref().map(|(mark, _)| mark.at).or(self.scheduled);
        let events = self.evictions.iter();
        let events = events.filter(|(event, _)| since.is_none_or(|it| it <= event.at.plus(SLACK)));
        let event = events.min_by_key(|(event, _)| event.at);
        let Some((mark, order)) = &self.disruption else {
            let (event, is_baseline) = event?;
            return (!is_baseline && self.is_unmarked_victim_of(event)).then_some(event);
        };
        let told = event.filter(|_| mark.cause.is_none()).map_or(mark, |(event, _)| event);
        let is_victim = match order {
            MarkOrder::Before => {
                let is_deleted = self.deletion.is_some() || self.presence == Presence::Gone;
                // The kubelet kills its victims, and leaves their objects.
                is_deleted || event.is_some() || mark.cause == Some(Cause::Kubelet)
            }
            MarkOrder::Together => self.deletion.is_some_and(|it| told.at <= it.at.plus(SLACK)),
            MarkOrder::After => false,
        };
        is_victim.then_some(told)
    }

    /// The scheduler sets no condition, or the pod went while nothing was watching.
    fn is_unmarked_victim_of(&self, event: &Eviction) -> bool {
        // Until the pod is over, a mark that came after its deletion may still be on its way.
        let is_over = self.end.is_some() || self.presence != Presence::Listed;
        match self.deletion {
            Some(deletion) => {
                let is_explained = event.deletion.contains(&deletion.at);
                is_explained && (is_over || event.is_reported_late) && !self.was_leaving_at_baseline
            }
            None => is_over && self.end.is_none(),
        }
    }

    fn is_taken_by(&self, eviction: &Eviction) -> bool {
        let existed = self.created.is_none_or(|created| created <= eviction.at);
        let is_explained = match self.interrupted() {
            Some(at) => {
                eviction.deletion.contains(&at)
                    && (self.deletion.is_some() || !eviction.is_reported_late)
            }
            None => eviction.is_certain && self.presence == Presence::Gone && self.end.is_none(),
        };
        // An eviction leaves a pod that is still gated alone, and it may run later.
        let was_let_in_later = self.links.waits_behind_gate
            && self.scheduled.is_some_and(|at| at > eviction.at.plus(SLACK));
        existed && is_explained && !was_let_in_later && !self.was_leaving_at_baseline
    }

    fn as_sibling(&self, losses: &[Loss], window: Duration) -> Option<Victim> {
        let (start, at) = (self.start.time()?, self.interrupted()?);
        let beside =
            || losses.iter().filter(|loss| start <= loss.at && !self.was_leaving_at_baseline);
        // A controller that let it outlive one victim does not restart the run as a whole. It can
        // still give up after another, but it does so at once; a later deletion is somebody else's.
        let was_spared = beside().any(|loss| loss.gone.plus(window) < at);
        let is_deleted = self.deletion.is_some_and(|deletion| deletion.at == at);
        let window = if was_spared && is_deleted { window.min(SLACK) } else { window };
        let loss = beside()
            .find(|loss| (whole_seconds(loss.at)..=loss.gone.plus(window)).contains(&at))?;
        let (preemptor, scene) = (loss.preemptor.clone(), (loss.node, loss.at));
        Some(Victim { at, cause: Cause::Gang, preemptor, scene, decision: None })
    }
}
