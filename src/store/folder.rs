//! The storage folder: its lock, and the names of its files.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use super::OpenError;

const PREFIX: &str = "journal-";

pub(super) struct Folder {
    path: PathBuf,
    /// The folder itself is what is locked, so there is no lock file for anyone to delete.
    handle: File,
    deleting: Option<JoinHandle<()>>,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Folder, OpenError> {
        let failed = OpenError::io(path);
        if !path.is_dir() {
            DirBuilder::new().recursive(true).mode(0o750).create(path).map_err(&failed)?;
            File::open(path.join("..")).and_then(|parent| parent.sync_all()).map_err(&failed)?;
        }
        let handle = File::open(path).map_err(&failed)?;
        match handle.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(OpenError::InUse(path.to_owned())),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
        // Finds out now, not at the next checkpoint.
        if let Err(cause) = rustix::fs::access(path, rustix::fs::Access::WRITE_OK) {
            return Err(failed(cause.into()));
        }
        Ok(Folder { path: path.to_owned(), handle, deleting: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        self.path.join(format!("{PREFIX}{number:010}"))
    }

    /// The numbers of the journal's files, oldest first.
    pub fn segments(&self) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for file in fs::read_dir(&self.path)? {
            let name = file?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
            numbers.extend(
                digits
                    .filter(|digits| digits.len() == 10)
                    .and_then(|digits| digits.parse::<u64>().ok()),
            );
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    pub fn bytes(&self) -> u64 {
        let files = self.segments().unwrap_or_default().into_iter();
        files.filter_map(|number| self.segment(number).metadata().ok()).map(|file| file.len()).sum()
    }

    /// Deletes on another thread, since freeing a large file would hold up commits.
    pub fn delete_before(&mut self, kept: u64) {
        self.wait_for_deletion();
        let numbers =
            self.segments().unwrap_or_default().into_iter().filter(|number| *number < kept);
        let paths: Vec<PathBuf> = numbers.map(|number| self.segment(number)).collect();
        let delete = move || {
            // Oldest first, and no further after a failure, so that the rest has no gap.
            if let Err(error) = paths.iter().try_for_each(fs::remove_file) {
                tracing::warn!(%error, "cannot delete an old journal file");
            }
        };
        self.deleting = std::thread::Builder::new().spawn(delete).ok();
    }

    fn wait_for_deletion(&mut self) {
        self.deleting.take().map(JoinHandle::join);
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.wait_for_deletion();
    }
}
