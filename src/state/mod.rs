//! Everything that survives a restart, as it is held in memory.
//!
//! Each kind of state is a [`Component`], and is listed once, below. Stored state changes only by
//! [`State::apply`], which is given the bytes that the journal holds: just after they are synced,
//! and again at each start. So what is live and what is replayed cannot differ.

mod component;
mod dedup;
mod outbox;
mod pending;
mod reader;
mod series;
mod sources;

pub use component::{Changes, Component, Settings};
pub use dedup::{DedupChange, DedupScope, DedupSets, DedupWindow, Lookup};
pub use outbox::{Outbox, OutboxChange};
pub use reader::{LockedTable, Reader};
pub use sources::{SourceChange, SourceStates, SourceTimes};

use crate::metrics::{PendingChange, PendingLevels, Table, TableChange};

// The journal numbers components by their place here, so add new ones at the end.
component::list! {
    table: Table, TableChange;
    dedup: DedupSets, DedupChange;
    sources: SourceStates, SourceChange;
    outbox: Outbox, OutboxChange;
    pending: PendingLevels, PendingChange;
}
