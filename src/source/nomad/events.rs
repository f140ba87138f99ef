//! Turns frames into events. Nomad repeats most facts in later frames; only the first counts.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::frame::{Allocation, Cause, Frame, Search, time};
use super::vetoes;
use crate::event::{Event, Outcome, Resources, Text, Type, Veto, Victim};
use crate::source::{BoundedTaskMap, Sink, StateError, Update, job_label, label};

/// Gathers the events of some frames in one update.
pub struct Events<'a> {
    scheduler: &'a str,
    sink: &'a Sink,
    /// The allocations whose end is counted, as a victim's or a finished task's.
    ended: &'a BoundedTaskMap<()>,
    /// Those of them that are in this update, and so not stored yet.
    just_ended: HashSet<String>,
    pub update: Update,
}

impl<'a> Events<'a> {
    pub fn new(scheduler: &'a str, sink: &'a Sink, ended: &'a BoundedTaskMap<()>) -> Events<'a> {
        Events { scheduler, sink, ended, just_ended: HashSet::new(), update: sink.update() }
    }

    /// `is_unread` says whether a namespace's part of this frame is new to us.
    pub fn add(
        &mut self,
        frame: &Frame,
        is_unread: impl Fn(&str) -> bool,
    ) -> Result<(), StateError> {
        self.add_preemptions(frame, &is_unread)?;
        for placed in frame.placements().filter(|placed| is_unread(&placed.namespace)) {
            let attempt = self.event(&placed.namespace, &placed.job_id, placed.id.as_str().into());
            let attempt = Event { time: time(placed.create_time), ..attempt };
            self.add_attempt(attempt, Outcome::Assigned, placed.metrics.as_ref());
        }
        for (cause, allocation) in &frame.allocations {
            if is_unread(&allocation.namespace) && has_finished(*cause, allocation) {
                self.add_finished(allocation)?;
            }
        }
        for evaluation in frame.concluded().filter(|it| is_unread(&it.namespace)) {
            for (group, search) in evaluation.failures.iter().flatten() {
                let id = format!("{}/{:x}", evaluation.id, xxh3_64(group.as_bytes()));
                let attempt = self.event(&evaluation.namespace, &evaluation.job_id, id.into());
                let attempt = Event { time: time(evaluation.modify_time), ..attempt };
                self.add_attempt(attempt, Outcome::Unassigned, Some(search));
            }
        }
        Ok(())
    }

    fn add_preemptions(
        &mut self,
        frame: &Frame,
        is_unread: impl Fn(&str) -> bool,
    ) -> Result<(), StateError> {
        let evicted: HashMap<&str, &Allocation> = (frame.allocations.iter())
            .filter(|(_, allocation)| allocation.desired_status == "evict")
            .map(|(_, allocation)| (allocation.id.as_str(), allocation))
            .collect();
        let priorities: HashMap<(&str, &str), i64> = (frame.evaluations.iter())
            .filter_map(|(_, it)| Some(((&*it.namespace, &*it.job_id), it.priority?)))
            .collect();
        let tier = |allocation: &Allocation| {
            let priority = priorities.get(&(&*allocation.namespace, &*allocation.job_id));
            priority.map_or(Text::default(), |priority| priority.to_string().into())
        };
        for preemptor in frame.placements() {
            // One that is named but is not in the frame had ended before the plan was applied.
            let named = preemptor.preempted_allocations.iter().flatten();
            let mut victims = Vec::new();
            for victim in named.filter_map(|id| evicted.get(id.as_str()).copied()) {
                let is_new = is_unread(&preemptor.namespace) || is_unread(&victim.namespace);
                if is_new && self.end(victim)? {
                    victims.push(victim);
                }
            }
            let Some(first) = victims.first() else { continue };
            let victims = victims.iter().map(|victim| Victim {
                tenant: label(&victim.namespace),
                job: job_name(&victim.job_id),
                tier: tier(victim),
                task: label(&victim.id),
                node: label(victim.node_name.as_deref().unwrap_or_default()),
                resources: resources(victim),
                runtime_seconds: victim.held_seconds(),
                lost_seconds: None,
            });
            self.update.push(&Event {
                r#type: Some(Type::Preemption),
                time: time(first.modify_time),
                tier: tier(preemptor),
                victims: victims.collect(),
                ..self.event(&preemptor.namespace, &preemptor.job_id, first.id.as_str().into())
            });
        }
        Ok(())
    }

    /// The vetoes come first, since the last of a job's events at one time sets its status.
    fn add_attempt(&mut self, attempt: Event<'_>, outcome: Outcome, search: Option<&Search>) {
        for ((kind, reason), nodes) in search.into_iter().flat_map(vetoes::of) {
            self.update.push(&Event {
                r#type: Some(Type::Veto),
                id: format!("{}/{}/{reason}", attempt.id, kind.name()).into(),
                count: Some(nodes as f64),
                vetoes: vec![Veto::new(kind, reason)],
                ..attempt.clone()
            });
        }
        self.update.push(&Event {
            r#type: Some(Type::OfferEvaluation),
            outcome: Some(outcome),
            offers_evaluated: search.and_then(|search| search.nodes_evaluated).map(f64::from),
            duration_seconds: search.and_then(|it| it.allocation_time).map(|ns| ns as f64 / 1e9),
            ..attempt
        });
    }

    fn add_finished(&mut self, allocation: &Allocation) -> Result<(), StateError> {
        if self.end(allocation)? {
            let id = allocation.id.as_str().into();
            self.update.push(&Event {
                r#type: Some(Type::TaskFinished),
                time: time(allocation.modify_time),
                resources: Some(resources(allocation)),
                runtime_seconds: allocation.held_seconds(),
                ..self.event(&allocation.namespace, &allocation.job_id, id)
            });
        }
        Ok(())
    }

    /// Notes the allocation's end, and returns whether it was not known before.
    fn end(&mut self, Allocation { id, .. }: &Allocation) -> Result<bool, StateError> {
        let is_new = self.ended.get(self.sink, id)?.is_none() && self.just_ended.insert(id.clone());
        if is_new {
            self.ended.put(self.sink, &mut self.update, id, self.sink.now().steady, ())?;
        }
        Ok(is_new)
    }

    fn event<'e>(&self, namespace: &'e str, job_id: &'e str, id: Text<'e>) -> Event<'e>
    where
        'a: 'e,
    {
        let (scheduler, tenant) = (label(self.scheduler), label(namespace));
        Event { scheduler, tenant, job: job_name(job_id), id, ..Event::default() }
    }
}

/// Only a client says that tasks have ended. Any other event that shows it is a later echo, whose
/// time is not that of the end.
fn has_finished(cause: Cause, allocation: &Allocation) -> bool {
    allocation.desired_status != "evict"
        && match &*allocation.client_status {
            "complete" | "failed" => cause == Cause::AllocationUpdated,
            status => status == "lost",
        }
}

fn resources(allocation: &Allocation) -> Resources<'_> {
    allocation.allocated_resources.as_ref().map(|it| it.resources()).unwrap_or_default()
}

/// Without the `/periodic-TIME` and `/dispatch-TIME-HEX` of a child, which can have both.
pub fn job_name(mut id: &str) -> Text<'_> {
    let is_child = |suffix: &str| {
        let run = suffix.strip_prefix("periodic-").or(suffix.strip_prefix("dispatch-"));
        run.is_some_and(|run| {
            run.starts_with(|c: char| c.is_ascii_digit())
                && run.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        })
    };
    while let Some((parent, _)) = id.rsplit_once('/').filter(|(_, suffix)| is_child(suffix)) {
        id = parent;
    }
    job_label(id)
}
