//! The end of a list, which also tells of the objects that it lacks.

use super::feeds::{EVENT_LIFE, Position};
use super::{Notice, Task, Tracker};
use crate::source::kubernetes::collection::Collection;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::NamespaceLabels;
use crate::source::kubernetes::state::WorkloadState;

impl Tracker<'_> {
    /// What a list lacks was deleted while nothing was watching.
    pub(super) fn end_list(&mut self, collection: Collection, version: Option<String>) {
        self.tasks.extend((0..=u8::MAX).map(|slice| Task::FindVanished(collection, slice)));
        self.tasks.push_back(Task::EndList(collection, version));
    }

    pub(super) fn find_vanished(&mut self, collection: Collection, slice: u8) {
        let listed = self.feeds[collection].listed.take().unwrap_or_default();
        let lacks = |key: &Key| !listed.contains(key);
        match collection {
            Collection::Pods => self.vanish_pods(slice, lacks),
            Collection::Events => self.vanish_events(slice, lacks),
            Collection::Workloads => {
                let gone = self.existing::<WorkloadState>(slice).into_iter().filter(lacks);
                gone.for_each(|key| self.delete_workload(key));
            }
            Collection::Namespaces => {
                let gone = self.existing::<NamespaceLabels>(slice).into_iter().filter(lacks);
                gone.for_each(|key| self.let_expire::<NamespaceLabels>(key));
            }
            Collection::Claims => {}
        }
        self.feeds[collection].listed = Some(listed);
    }

    pub(super) fn move_to(&mut self, collection: Collection, version: Option<String>) {
        let progress = &mut self.feeds[collection];
        let as_of = progress.position.as_ref().map(|position| position.as_of);
        // In a quiet cluster the other positions expire all the time, but their objects stay listed.
        let is_gap = |as_of| match collection {
            Collection::Pods => true,
            Collection::Namespaces => false,
            _ => self.now.wall.since(as_of) > EVENT_LIFE / 2,
        };
        if version.is_some() && as_of.is_some_and(is_gap) {
            let name = collection.name();
            let why = format!("the position in the {name} had expired; listed them again");
            self.notices.push(Notice::Gap(why));
        }
        let as_of = as_of.unwrap_or(self.now.wall);
        progress.position = version.map(|version| Position { version, as_of });
        (progress.listed, self.has_position_to_store) = (None, true);
    }
}
