//! The source's state as the logic sees it: what is stored, with the changes since laid over it.
//!
//! Records are decoded when they are needed, so that a pod takes no memory but its stored bytes.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{
    Departures, EventCount, Evictions, Level, Losses, Nominations, PodState, WorkloadOfOwner,
    WorkloadState,
};
use crate::source::kubernetes::key::Key;
use crate::source::kubernetes::naming::{JobName, NamespaceLabels};
use crate::source::{Sink, StateError, Stored, Update};
use crate::time::Time;

/// A kind of record. Its keys are the prefix and then a [`Key`].
pub trait Table: Stored + Clone + PartialEq + Send + Sync + 'static {
    /// No letter, since the positions are stored under the collections' names.
    const PREFIX: u8;
}

/// A record that is swept away some time after its object or its last use.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Expiring<T> {
    pub value: T,
    /// On the steady clock. `None` while its object exists.
    pub expires: Option<Time>,
}

impl<T: Serialize + DeserializeOwned> Stored for Expiring<T> {}

macro_rules! tables {
    ($($prefix:literal $record:ty,)*) => {$(
        impl Table for $record {
            const PREFIX: u8 = $prefix;
        }
    )*};
}

tables! {
    b'#' PodState,
    b'0' Expiring<WorkloadState>,
    b'1' Expiring<WorkloadOfOwner>,
    b'2' Expiring<NamespaceLabels>,
    b'3' Expiring<JobName>,
    b'4' Expiring<Evictions>,
    b'5' Expiring<Losses>,
    b'6' Expiring<Nominations>,
    b'7' Expiring<EventCount>,
    b'8' Level,
    b'9' Expiring<Departures>,
}

trait Change: Any + Send + Sync {
    fn write(&self, key: &[u8], update: &mut Update);
}

impl<T: Stored + Send + Sync + 'static> Change for T {
    fn write(&self, key: &[u8], update: &mut Update) {
        update.put(key, self);
    }
}

/// New values by key. `None` removes one.
#[derive(Default)]
pub struct Changes(BTreeMap<Vec<u8>, Option<Box<dyn Change>>>);

impl Changes {
    pub fn write(self, update: &mut Update) {
        for (key, change) in self.0 {
            match change {
                Some(value) => value.write(&key, update),
                None => update.remove(&key),
            }
        }
    }
}

/// The default has nothing stored beneath it, and so is a state that lives in memory alone.
#[derive(Default)]
pub struct Records<'a> {
    stored: Option<&'a Sink>,
    changes: Changes,
    /// A record that cannot be read looks absent, and this keeps all that follows from being stored.
    failure: OnceLock<StateError>,
}

fn key_of<T: Table>(key: Key) -> [u8; 9] {
    let mut bytes = [T::PREFIX; 9];
    bytes[1..].copy_from_slice(&key.0);
    bytes
}

fn downcast<T: Clone + 'static>(change: &Option<Box<dyn Change>>) -> Option<T> {
    (change.as_deref()? as &dyn Any).downcast_ref().cloned()
}

impl<'a> Records<'a> {
    pub fn stored_in(sink: &'a Sink) -> Records<'a> {
        Records { stored: Some(sink), ..Records::default() }
    }

    pub fn get<T: Table>(&self, key: Key) -> Option<T> {
        self.get_named(&key_of::<T>(key))
    }

    pub fn put<T: Table>(&mut self, key: Key, value: T) {
        self.put_named(&key_of::<T>(key), Some(value));
    }

    pub fn remove<T: Table>(&mut self, key: Key) {
        self.put_named::<T>(&key_of::<T>(key), None);
    }

    pub fn get_named<T: Stored + Clone + 'static>(&self, name: &[u8]) -> Option<T> {
        match self.changes.0.get(name) {
            Some(change) => downcast(change),
            None => self.checked(self.stored?.get(name))?,
        }
    }

    pub fn put_named<T: Stored + Send + Sync + 'static>(&mut self, name: &[u8], value: Option<T>) {
        self.changes.0.insert(name.to_vec(), value.map(|value| Box::new(value) as _));
    }

    /// The records whose keys start with this byte. A whole table is read in 256 such slices, so
    /// that no step takes long.
    pub fn slice<T: Table>(&self, first: u8) -> BTreeMap<Key, T> {
        let start = [T::PREFIX, first];
        let key = |rest: &[u8]| [&[first], rest].concat().try_into().ok().map(Key);
        let stored = self.stored.into_iter().flat_map(|sink| sink.scan::<T>(&start));
        let stored = stored.filter_map(|found| self.checked(found));
        let mut found: BTreeMap<_, _> =
            stored.filter_map(|(rest, it)| Some((key(&rest)?, it))).collect();
        let changes = self.changes.0.range(start.to_vec()..);
        for (key, change) in
            changes.map_while(|(name, it)| Some((key(name.strip_prefix(&start)?)?, it)))
        {
            match downcast(change) {
                Some(value) => found.insert(key, value),
                None => found.remove(&key),
            };
        }
        found
    }

    fn checked<T>(&self, result: Result<T, StateError>) -> Option<T> {
        result.map_err(|error| self.failure.get_or_init(|| error)).ok()
    }

    pub fn check(&self) -> Result<(), StateError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn unstored(&self) -> usize {
        self.changes.0.len()
    }

    /// They must be stored before any record is read again.
    pub fn take_changes(&mut self) -> Result<Changes, StateError> {
        self.check().map(|()| std::mem::take(&mut self.changes))
    }
}

/// The same for [`Expiring`] records, by the type of their value.
impl Records<'_> {
    pub fn find<T>(&self, key: Key) -> Option<T>
    where
        Expiring<T>: Table,
    {
        self.get::<Expiring<T>>(key).map(|record| record.value)
    }

    /// Stores a value that may expire at any time within `life`, or never if there is none. The
    /// leeway spares a write where the value is the same as before.
    pub fn keep<T: PartialEq>(&mut self, key: Key, value: T, life: Option<std::ops::Range<Time>>)
    where
        Expiring<T>: Table,
    {
        let is_kept = self.get::<Expiring<T>>(key).is_some_and(|old| {
            let lasts = old.expires.zip(life.as_ref()).map(|(expires, life)| expires >= life.start);
            old.value == value && lasts.unwrap_or(old.expires.is_none() && life.is_none())
        });
        if !is_kept {
            self.put(key, Expiring { value, expires: life.map(|life| life.end) });
        }
    }

    /// Removes the records of a slice that have expired by `now`.
    pub fn sweep<T>(&mut self, slice: u8, now: Time)
    where
        Expiring<T>: Table,
    {
        for (key, record) in self.slice::<Expiring<T>>(slice) {
            if record.expires.is_some_and(|expires| expires <= now) {
                self.remove::<Expiring<T>>(key);
            }
        }
    }
}
