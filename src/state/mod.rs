//! Everything that survives a restart, as it is held in memory.

mod ids;
mod latest;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{RwLock, RwLockWriteGuard};

pub use ids::{Ids, Lane, Lookup, Run, Seen};
pub use latest::{Latest, PreemptedTask, Preemption};

use crate::metrics::{Limits, Locked, Table};

/// Only the committer changes what is stored. Everyone holds the lock for a short piece of work
/// at a time, and never across I/O.
pub type Shared = Arc<RwLock<State>>;

/// What readers see. It never runs ahead of the store.
pub struct State {
    pub table: Table,
    pub latest: Latest,
    /// What sources remember: their positions, and the tasks that they follow.
    pub memos: BTreeMap<Box<[u8]>, Box<[u8]>>,
}

impl State {
    pub fn new(limits: Limits) -> State {
        State { table: Table::new(limits), latest: Latest::default(), memos: BTreeMap::new() }
    }

    /// `None` forgets the key.
    pub fn set_memo(&mut self, key: &[u8], value: Option<&[u8]>) {
        match value {
            Some(value) => self.memos.insert(key.into(), value.into()),
            None => self.memos.remove(key),
        };
    }
}

/// The write lock, for counting.
pub struct LockedTable<'a>(pub RwLockWriteGuard<'a, State>);

impl Locked for LockedTable<'_> {
    fn give_way(&mut self) {
        RwLockWriteGuard::bump(&mut self.0);
    }
}

impl Deref for LockedTable<'_> {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.0.table
    }
}

impl DerefMut for LockedTable<'_> {
    fn deref_mut(&mut self) -> &mut Table {
        &mut self.0.table
    }
}
