//! What can go wrong, sorted by what the caller should do about it.

use rusqlite::{ErrorCode, ffi};

use super::FILE;

/// A call that failed has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{FILE} cannot grow: the disk is full, or a quota or a limit on file size is reached")]
    Full,
    #[error("another program has locked {FILE} for writing")]
    Busy,
    #[error("{FILE} is missing")]
    Missing,
    #[error("{FILE} is damaged: {0}")]
    Damaged(String),
    #[error("{FILE} was written by a newer release, in format {0}")]
    Newer(u32),
    #[error("{FILE} cannot be read or written: {0}")]
    Io(String),
    #[error("the report was abandoned")]
    Abandoned,
    #[error("{0}")]
    Refused(String),
}

impl Error {
    #[cold]
    pub(super) fn damaged(what: &str) -> Error {
        Error::Damaged(format!("{what} is missing or fails its checksum"))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        let Some(cause) = error.sqlite_error() else {
            // A value has the wrong type or range, or a table or a column has gone.
            return Error::Damaged(error.to_string());
        };
        match (cause.code, cause.extended_code.get()) {
            (ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE) => Error::Full,
            (ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked, _) => Error::Busy,
            (
                ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::ConstraintViolation
                | ErrorCode::Unknown,
                _,
            )
            | (_, ffi::SQLITE_IOERR_SHORT_READ) => Error::Damaged(error.to_string()),
            _ => Error::Io(error.to_string()),
        }
    }
}
