//! Victims that an Event gives only by their name and their pod group, as KAI's do.
//!
//! The pod may have come and gone while nothing was watching. So each such victim gets a stand-in:
//! the record of an unseen pod, which counts unless the real pod shows.

use super::Tracker;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::objects::event::NamedVictim;
use crate::source::kubernetes::state::{
    Departures, Eviction, Evictions, PodState, Presence, SLACK,
};

impl Tracker<'_> {
    pub(super) fn apply_named_victim(&mut self, victim: NamedVictim, is_baseline: bool) {
        let NamedVictim { name, group, job, eviction } = victim;
        let by_name = Key::pod_name(&job.namespace, &name);
        self.edit_shared(by_name, |known: &mut Evictions| known.add(eviction.clone()));
        // Events are rationed, so the rest of a large group is never named.
        let deletion = eviction.at.minus(SLACK)..=eviction.at.plus(SLACK);
        let unnamed = Eviction { deletion, is_certain: false, ..eviction.clone() };
        self.edit_shared(group, |known: &mut Evictions| known.add(unnamed));

        let stand_in = Key::of([by_name.0, eviction.at.0.to_le_bytes()].concat());
        if self.take_group_event(stand_in, 1) > 0 && !is_baseline {
            let job = self.records.find(group).unwrap_or(job);
            self.edit_pod(stand_in, |pod| {
                (pod.name, pod.job, pod.links.group) = (name, job, Some(group));
                pod.evictions.push((eviction, false));
            });
        }
    }

    /// Notes that a pod of a group has stopped, and closes a stand-in whose pod has done so.
    pub(super) fn match_names(&mut self, before: &PodState, pod: &mut PodState) {
        if pod.links.group.is_none() || pod.is_counted {
            return;
        }
        let by_name = Key::pod_name(&pod.job.namespace, &pod.name);
        if pod.presence == Presence::Unseen {
            let departures = self.records.find::<Departures>(by_name).unwrap_or_default();
            if pod.evictions.iter().any(|(eviction, _)| departures.explain(eviction)) {
                pod.close(false);
            }
        } else if pod.is_stopping() && !before.is_stopping() {
            let stopped =
                pod.deletion.map(|deletion| deletion.at).or(pod.end.and_then(|end| end.at));
            self.edit_shared(by_name, |known: &mut Departures| known.add(pod.created, stopped));
        }
    }
}
