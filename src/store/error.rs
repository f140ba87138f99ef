//! Why a store cannot be opened, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use crate::metrics::BadChange;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(
        "cannot use {path} for storage: {cause}; give --storage.path a folder that this user can write to"
    )]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "another sched-exporter is using the storage folder {0}; stop it, or give this one its own --storage.path"
    )]
    InUse(PathBuf),
    #[error(
        "the store is damaged: {path}: {problem}. Nothing was changed. Restore the folder from a backup, or move it aside to count from zero"
    )]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{path} was written by a newer sched-exporter: {sign}. Nothing was changed. Run the newer version, or give this one another --storage.path"
    )]
    Newer { path: PathBuf, sign: String },
}

impl OpenError {
    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> OpenError {
        move |cause| OpenError::Io { path: path.to_owned(), cause }
    }

    pub fn bad_change(path: &Path, problem: BadChange) -> OpenError {
        match problem {
            BadChange::Damaged(_) => OpenError::damaged(path, problem),
            BadChange::UnknownFamily(_) => {
                OpenError::Newer { path: path.to_owned(), sign: problem.to_string() }
            }
        }
    }

    pub(super) fn damaged(path: &Path, problem: impl ToString) -> OpenError {
        OpenError::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }
}
