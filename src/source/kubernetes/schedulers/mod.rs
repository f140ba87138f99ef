//! What each scheduler writes on pods and in Events. A file here only recognises its scheduler's
//! signs; joining and counting them is shared. Several schedulers can run in one cluster.

mod kai;
mod kube_scheduler;
pub mod kueue;
mod volcano;
mod yunikorn;

use super::objects::event::{Event, SchedulerEvent};
use super::objects::pod::{Pod, PodSnapshot};

/// kube-scheduler comes first, since the others refine the conditions that they share with it.
pub fn read_pod(pod: &Pod<'_>, snapshot: &mut PodSnapshot) {
    kube_scheduler::read_pod(pod, snapshot);
    volcano::read_pod(pod, snapshot);
    kai::read_pod(pod, snapshot);
    yunikorn::read_pod(pod, snapshot);
    kueue::read_pod(pod, snapshot);
}

pub fn read_event(event: &Event<'_>) -> Option<SchedulerEvent> {
    kube_scheduler::read_event(event)
        .or_else(|| volcano::read_event(event))
        .or_else(|| kai::read_event(event))
        .or_else(|| yunikorn::read_event(event))
        .or_else(|| kueue::read_event(event))
}

/// The word that follows `marker`, without the punctuation after it.
fn word_after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    let word = text.split_once(marker)?.1.split_whitespace().next()?;
    Some(word.trim_end_matches([',', '.', ')']))
}
