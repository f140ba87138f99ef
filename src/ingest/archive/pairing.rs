//! Opening the history, and making sure that it belongs with the journal.

use std::ops::RangeInclusive;
use std::path::Path;

use crate::history::{self, FILE, Writer};
use crate::time::Time;

/// An operator makes this file to say that the history is lost, and that an empty one will do.
const NEW_HISTORY_MARK: &str = "start-new-history";

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error(transparent)]
    Unusable(#[from] history::Error),
    #[error("{FILE} does not belong with the journal: {0}")]
    Mismatch(&'static str),
}

impl HistoryError {
    /// Whether it may pass by itself. The journal keeps the facts until then.
    pub fn is_passing(&self) -> bool {
        matches!(self, HistoryError::Unusable(history::Error::Full | history::Error::Busy))
    }

    pub fn advice(&self) -> String {
        match self {
            HistoryError::Unusable(history::Error::Newer(_)) => "Run the newer version".to_owned(),
            HistoryError::Unusable(history::Error::Io(_)) => {
                "Check the file's owner and the disk".to_owned()
            }
            _ => format!(
                "Restore the whole folder from a backup. To go on with the counts and an empty \
                 history instead, move {FILE} aside and create a file named {NEW_HISTORY_MARK}"
            ),
        }
    }
}

/// `applied` holds the numbers at which the history may stand: from the last facts that it is
/// known to have, to the last that it can have been given. `store_id` is the journal's.
pub fn open_history(
    folder: &Path,
    store_id: u128,
    applied: RangeInclusive<u64>,
    now: Time,
) -> Result<Writer, HistoryError> {
    let mark = folder.join(NEW_HISTORY_MARK);
    let writer = match Writer::open(folder)? {
        Some(writer) => writer,
        None if *applied.start() == 0 || mark.exists() => {
            Writer::create(folder, store_id, *applied.start(), now)?
        }
        None => return Err(history::Error::Missing.into()),
    };
    if writer.store_id() != store_id {
        return Err(HistoryError::Mismatch(
            "it is from another store, or from a backup of this one",
        ));
    } else if writer.applied() < *applied.start() {
        return Err(HistoryError::Mismatch("it is older, and lacks events that were acknowledged"));
    } else if writer.applied() > *applied.end() {
        return Err(HistoryError::Mismatch("it is newer, so sources would count events again"));
    }
    // Left in place, it would one day hide the loss of this history.
    let _ = std::fs::remove_file(mark);
    Ok(writer)
}
