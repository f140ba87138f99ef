//! How far each collection has been read, and so how long anything has really been waited for.

use std::time::Duration;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::source::Stored;
use crate::source::kubernetes::collection::Collection;
use crate::source::kubernetes::feed::Outage;
use crate::source::kubernetes::key::Key;
use crate::time::Time;

/// How long the API server keeps an Event, unless it is told otherwise.
pub const EVENT_LIFE: Duration = Duration::from_hours(1);

/// Stored under the collection's name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub version: String,
    /// The date at which it was last known to be the newest.
    pub as_of: Time,
}

impl Stored for Position {}

#[derive(Default)]
pub struct Progress {
    /// Absent until the baseline has been listed.
    pub position: Option<Position>,
    /// During a list, the objects that it has had.
    pub listed: Option<HashSet<Key>>,
    pub is_watching: bool,
    /// All that the server had at this steady time has been read.
    pub caught_up: Option<Time>,
    pub outage: Option<Outage>,
    /// The cluster has objects that make a figure depend on this collection.
    pub is_needed: bool,
}

#[derive(Default)]
pub struct Feeds([Progress; Collection::ALL.len()]);

impl std::ops::Index<Collection> for Feeds {
    type Output = Progress;

    fn index(&self, collection: Collection) -> &Progress {
        &self.0[collection as usize]
    }
}

impl std::ops::IndexMut<Collection> for Feeds {
    fn index_mut(&mut self, collection: Collection) -> &mut Progress {
        &mut self.0[collection as usize]
    }
}

impl Feeds {
    /// Whether it is worth waiting for what this collection may bring.
    pub fn is_readable(&self, collection: Collection) -> bool {
        self[collection].outage.is_none()
    }

    /// Whether every collection is being watched, or is one that the source can do without.
    pub fn are_watching(&self) -> bool {
        Collection::ALL.into_iter().all(|collection| match self[collection].outage {
            Some(_) => collection.is_optional(),
            None => self[collection].is_watching,
        })
    }

    /// Whether the records say what waits now, and not what did at some point of a list or a backlog.
    pub fn know_what_waits(&self) -> bool {
        let is_current = |it: Collection| self[it].caught_up.is_some() || self[it].outage.is_some();
        Collection::ALL.into_iter().filter(|it| *it != Collection::Events).all(is_current)
    }

    /// The steady time up to which nothing more can come, or `None` while a collection is behind.
    ///
    /// Waits are measured on this, so they stand still while a collection lags. While the Events
    /// fail, one that is older than their life can no longer come either.
    pub fn complete_until(&self, now: Time) -> Option<Time> {
        let each = Collection::ALL.map(|collection| match self[collection].outage {
            Some(_) if collection.is_optional() => Some(now),
            Some(_) => Some(now.minus(EVENT_LIFE)),
            None => self[collection].caught_up,
        });
        each.into_iter().min().flatten()
    }

    /// Why figures are too low for want of this collection, if they are.
    pub fn shortfall(&self, collection: Collection) -> Option<String> {
        let progress = &self[collection];
        let effect = match collection {
            Collection::Workloads => {
                "Kueue's queues, waits, vetoes and priority classes are missing"
            }
            Collection::Claims => {
                "devices in claims are not counted, and their victims have no cost"
            }
            _ => "their labels name no tenant and no job",
        };
        let name = collection.name();
        Some(match progress.outage.as_ref().filter(|_| progress.is_needed)? {
            Outage::Forbidden => format!("the role may not list and watch {name}, so {effect}"),
            Outage::NotServed => {
                format!("the API server has no known version of {name}, so {effect}")
            }
            Outage::Failing(why) => format!("{name} cannot be read ({why}), so {effect}"),
        })
    }
}
