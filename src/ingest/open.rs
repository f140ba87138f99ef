//! Opening a storage folder: the journal, and then the history that belongs with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;

use super::archive::{self, Archiver, HistoryError};
use super::journal::Journal;
use super::{Committer, NotCounted, Readers};
use crate::health::Health;
use crate::history;
use crate::state::{OutboxChange, Reader, Settings, State};
use crate::store::{self, OpenError, Opened, Store};
use crate::telemetry::Telemetry;
use crate::time::Clock;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Journal(#[from] OpenError),
    #[error("cannot use the store in {folder}: {problem}. {}", problem.advice())]
    History { folder: PathBuf, problem: HistoryError },
    #[error(
        "cannot use the store in {0}: it has a history, and not the journal that belongs with it. Restore the whole folder from a backup, or move it aside to count from zero"
    )]
    NoJournal(PathBuf),
    #[error("cannot set up the store in {0}: {1}")]
    SetUp(PathBuf, Arc<str>),
}

/// A storage folder that is open, and whose threads have not started.
pub struct Storage {
    pub readers: Readers,
    pub(super) committer: Committer,
    pub(super) archiver: Archiver,
}

impl Storage {
    /// A `retention` of zero keeps the history for ever.
    pub fn open(
        folder: &Path,
        settings: &Settings,
        retention: Duration,
        telemetry: Arc<Telemetry>,
    ) -> Result<Storage, StartError> {
        let has_history = folder.join(history::FILE).exists();
        if has_history && matches!(store::has_journal(folder), Ok(false)) {
            return Err(StartError::NoJournal(folder.to_owned()));
        }
        let mut state = State::new(settings);
        let Opened { store, last_commit, old_reports } = Store::open(folder, &mut state)?;
        let clock = Clock::resume(last_commit);
        let now = clock.now();
        state
            .finish_replay(settings, now)
            .map_err(|problem| OpenError::bad_change(folder, problem))?;

        // A store of format 1 gets its id and its opening balances in one frame, and so just once.
        let opening = state.outbox.store_id().is_none().then(|| {
            let oldest = archive::oldest_kept(&clock, retention);
            old_reports.map(|old| old.into_facts(&state.table, now.wall, oldest).into_bytes())
        });
        let (state, health) = (Arc::new(RwLock::new(state)), Arc::new(Health::new(&clock)));
        let mut journal = Journal::new(store, state.clone(), health.clone(), telemetry.clone());
        if let Some(facts) = opening {
            if has_history {
                return Err(StartError::NoJournal(folder.to_owned()));
            }
            let written = journal.write(now, |frame| {
                frame.push(OutboxChange::StoreId(fastrand::u128(..)));
                facts.iter().for_each(|facts| frame.push(OutboxChange::Facts(1, facts)));
            });
            if let Err(NotCounted::StoreFailed(why)) = written {
                return Err(StartError::SetUp(folder.to_owned(), why));
            }
        }

        let shared = (health.clone(), telemetry.clone(), clock.clone());
        let (archiver, history) = Archiver::open(folder, retention, Reader::new(&state), shared)
            .map_err(|problem| StartError::History { folder: folder.to_owned(), problem })?;
        let readers = Readers { state: Reader::new(&state), history, health, telemetry, clock };
        let committer = Committer::new(state, journal, readers.clone());
        Ok(Storage { readers, committer, archiver })
    }
}
