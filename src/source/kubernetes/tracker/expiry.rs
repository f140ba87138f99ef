//! How long the records that pods share are kept.

use std::ops::Range;
use std::time::Duration;

use super::Tracker;
use super::feeds::EVENT_LIFE;
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::{JobName, NamespaceLabels};
use crate::source::kubernetes::state::{
    Departures, EventCount, Evictions, Expiring, Losses, Nominations, PodState, Table,
    WorkloadOfOwner, WorkloadState,
};
use crate::time::Time;

/// Nothing is stored with a pod group that would say when its Events are deleted.
const EVENT_COUNT_LIFE: Duration = Duration::from_hours(24);

impl Tracker<'_> {
    pub(super) fn sweep(&mut self, slice: u8) {
        // A pod can preempt for as long as it waits, so the names of its groups must last as long.
        for key in self.queue.keys_in(slice) {
            if let Some(pod) = self.records.get::<PodState>(key) {
                self.name_groups_of(&pod);
            }
        }
        self.records.sweep::<WorkloadState>(slice, self.horizon);
        self.records.sweep::<WorkloadOfOwner>(slice, self.horizon);
        self.records.sweep::<NamespaceLabels>(slice, self.horizon);
        self.records.sweep::<JobName>(slice, self.horizon);
        self.records.sweep::<Evictions>(slice, self.horizon);
        self.records.sweep::<Departures>(slice, self.horizon);
        self.records.sweep::<Losses>(slice, self.horizon);
        self.records.sweep::<Nominations>(slice, self.horizon);
        self.records.sweep::<EventCount>(slice, self.horizon);
    }

    /// When a record that is used now may expire: once no Event can still refer to it.
    pub(super) fn life(&self) -> Option<Range<Time>> {
        let earliest = self.now.steady.plus(EVENT_LIFE + self.settings.event_wait.0);
        Some(earliest..earliest.plus(EVENT_LIFE))
    }

    pub(super) fn edit_shared<T>(&mut self, key: Key, change: impl FnOnce(&mut T))
    where
        T: Default + PartialEq,
        Expiring<T>: Table,
    {
        let mut value = self.records.find(key).unwrap_or_default();
        change(&mut value);
        self.records.keep(key, value, self.life());
    }

    /// Notes the count of an Event about a pod group, and returns how much of it is new.
    pub(super) fn take_group_event(&mut self, event: Key, count: u32) -> u32 {
        let EventCount(taken) = self.records.find(event).unwrap_or_default();
        let earliest = self.now.steady.plus(EVENT_COUNT_LIFE);
        let life = earliest..earliest.plus(EVENT_COUNT_LIFE);
        self.records.keep(event, EventCount(count.max(taken)), Some(life));
        count.saturating_sub(taken)
    }

    /// For a record whose object has been deleted.
    pub(super) fn let_expire<T: PartialEq>(&mut self, key: Key)
    where
        Expiring<T>: Table,
    {
        if let Some(value) = self.records.find::<T>(key) {
            self.records.keep(key, value, self.life());
        }
    }

    /// The records in a slice whose objects have not been deleted.
    pub(super) fn existing<T>(&self, slice: u8) -> Vec<Key>
    where
        Expiring<T>: Table,
    {
        let records = self.records.slice::<Expiring<T>>(slice).into_iter();
        records.filter(|(_, record)| record.expires.is_none()).map(|(key, _)| key).collect()
    }
}
