//! The lock on the state, from the readers' side and from the committer's.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::State;
use crate::metrics::{Locked, Table};

/// A handle that cannot change the state. Commits wait for its lock, so hold that for a short
/// piece of work at a time, and never across I/O.
#[derive(Clone)]
pub struct Reader(Arc<RwLock<State>>);

impl Reader {
    pub fn new(state: &Arc<RwLock<State>>) -> Reader {
        Reader(state.clone())
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.0.read()
    }
}

/// The write lock, for counting.
pub struct LockedTable<'a>(pub RwLockWriteGuard<'a, State>);

impl Locked for LockedTable<'_> {
    fn let_readers_in(&mut self) {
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
