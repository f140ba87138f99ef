//! The thread that owns the history's writer.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::{HistoryError, HistoryHandle, Job, open_history};
use crate::background;
use crate::event::Batch;
use crate::health::Health;
use crate::history::{self, Facts, Filed, Writer};
use crate::state;
use crate::telemetry::Telemetry;
use crate::time::Clock;

/// Facts gather for this long, since a transaction costs far more than a fact.
const TICK: Duration = Duration::from_secs(1);
/// Between the steps of dropping old days, so that they take a small share of the disk's time.
const EXPIRY_PAUSE: Duration = Duration::from_millis(20);
const TRANSACTION_BYTES: usize = 8 << 20;

pub struct Archiver {
    handle: HistoryHandle,
    jobs: mpsc::Receiver<Job>,
    telemetry: Arc<Telemetry>,
    /// With its file's inode. `None` while the history cannot be opened.
    writer: Option<(Writer, u64)>,
    /// The history cannot have facts past this number, unless it is another store's.
    offered: u64,
}

impl Archiver {
    pub fn open(
        folder: &Path,
        retention: Duration,
        state: state::Reader,
        (health, telemetry, clock): (Arc<Health>, Arc<Telemetry>, Clock),
    ) -> Result<(Archiver, HistoryHandle), HistoryError> {
        let offered = state.read().outbox.last_number();
        let (handle, jobs) = HistoryHandle::new(folder, retention, state, health, clock);
        let mut archiver =
            Archiver { handle: handle.clone(), jobs, telemetry, writer: None, offered };
        match archiver.writer() {
            Err(error) if !error.is_passing() => Err(error),
            _ => Ok((archiver, handle)),
        }
    }

    pub fn run(mut self) {
        let mut pause = Duration::ZERO;
        loop {
            let job = self.jobs.recv_timeout(pause).ok();
            let caught_up = self.catch_up();
            let caught_up = self.note(caught_up);
            self.handle.0.is_hurried.store(false, SeqCst);
            pause = TICK;
            match job {
                Some(Job::CatchUp(reply)) => _ = reply.send(caught_up.clone()),
                Some(Job::Import(batch, _reservation, reply)) => {
                    let _ = reply.send(caught_up.clone().and_then(|()| {
                        let imported = self.import(&batch);
                        self.note(imported)
                    }));
                }
                Some(Job::Stop) => return,
                None => {}
            }
            if caught_up.is_ok() {
                let expired = self.expire();
                match self.note(expired) {
                    Ok(true) => pause = EXPIRY_PAUSE,
                    Ok(false) => {}
                    Err(_) => continue,
                }
                if self.handle.0.health.history.recover() {
                    tracing::info!("the history can be written again");
                }
            }
        }
    }

    /// Opens the history again if its file was removed or replaced, since SQLite would go on
    /// writing to the old one.
    fn writer(&mut self) -> Result<&mut Writer, HistoryError> {
        let shared = &self.handle.0;
        let inode = || shared.folder.join(history::FILE).metadata().map(|file| file.ino()).ok();
        let opened = match self.writer.take().filter(|(_, opened)| inode() == Some(*opened)) {
            Some(opened) => opened,
            None => {
                let store_id = shared.state.read().outbox.store_id().unwrap_or_default();
                let applied = self.handle.filed()..=self.offered;
                let writer =
                    open_history(&shared.folder, store_id, applied, shared.clock.now().wall)?;
                shared.filed.store(writer.applied(), SeqCst);
                (writer, inode().unwrap_or_default())
            }
        };
        Ok(&mut self.writer.insert(opened).0)
    }

    /// Files all that is in the outbox now.
    fn catch_up(&mut self) -> Result<(), HistoryError> {
        let handle = self.handle.clone();
        let target = handle.0.state.read().outbox.last_number();
        while self.writer()?.applied() < target {
            let facts = self.next_facts();
            let Some((last, _)) = facts.last() else {
                return Err(HistoryError::Mismatch("the journal lacks the facts that come next"));
            };
            self.offered = self.offered.max(*last);
            let numbered = facts.iter().map(|(number, facts)| (*number, &**facts));
            let filed = self.writer()?.apply(numbered, handle.oldest())?;
            handle.0.filed.store(self.writer()?.applied(), SeqCst);
            self.note_skipped(&filed);
        }
        Ok(())
    }

    /// Enough for one transaction.
    fn next_facts(&self) -> Vec<(u64, Arc<[u8]>)> {
        let (state, mut bytes) = (self.handle.0.state.read(), 0);
        let fitting = state.outbox.after(self.handle.filed()).take_while(|(_, facts)| {
            let has_room = bytes < TRANSACTION_BYTES;
            bytes += facts.len();
            has_room
        });
        fitting.map(|(number, facts)| (number, facts.clone())).collect()
    }

    fn note_skipped(&self, filed: &Filed) {
        let (skipped, too_old) = (&self.telemetry.history_skipped, filed.too_old.len() as u64);
        skipped.with_label_values(&["duplicate"]).inc_by(filed.duplicates);
        skipped.with_label_values(&["too_old"]).inc_by(too_old);
        if too_old > 0 {
            tracing::warn!(
                count = too_old,
                "events older than history.retention are in the metrics only"
            );
        }
    }

    /// In the result, `too_old` holds positions in the batch.
    fn import(&mut self, batch: &Batch) -> Result<Filed, HistoryError> {
        let (now, oldest) = (self.handle.0.clock.now(), self.handle.oldest());
        let (mut facts, mut positions) = (Facts::new(now.wall), Vec::new());
        for (position, event) in (0..).zip(batch.events()) {
            background::give_way();
            positions.extend(facts.push(batch, event, now.date(event.time)).map(|_| position));
        }
        let mut filed = self.writer()?.import(&facts.into_bytes(), oldest)?;
        filed.too_old.iter_mut().for_each(|fact| *fact = positions[*fact as usize]);
        self.handle.0.has_imported.fetch_or(filed.accepted > 0, SeqCst);
        Ok(filed)
    }

    /// Returns whether there is more to drop.
    fn expire(&mut self) -> Result<bool, HistoryError> {
        let oldest = self.handle.oldest();
        Ok(self.writer()?.expire(oldest)?)
    }

    fn note<T>(&self, result: Result<T, HistoryError>) -> Result<T, String> {
        result.map_err(|error| {
            if self.handle.0.health.history.fail(&error) {
                tracing::error!(%error, "the history cannot be written; the journal keeps its events until it can");
            }
            error.to_string()
        })
    }
}
