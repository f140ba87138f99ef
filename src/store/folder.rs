//! The storage folder: its lock, and the names of its files.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use rustix::fs::FallocateFlags;

use super::OpenError;

const PREFIX: &str = "journal-";

pub(super) struct Folder {
    path: PathBuf,
    /// The folder itself is what is locked, so there is no lock file for anyone to delete.
    handle: File,
    cleanup: Option<JoinHandle<()>>,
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
        Ok(Folder { path: path.to_owned(), handle, cleanup: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        segment_path(&self.path, number)
    }

    /// A file that only holds room, so that a checkpoint can be written on a full disk.
    pub fn reserve(&self) -> PathBuf {
        self.path.join("reserve")
    }

    pub fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    pub fn journal_bytes(&self) -> u64 {
        let files = segment_numbers(&self.path).unwrap_or_default().into_iter();
        files.filter_map(|number| self.segment(number).metadata().ok()).map(|file| file.len()).sum()
    }

    /// Deletes the journal's files before `kept`, and gives the reserve its size. It works on
    /// another thread, since freeing a large file would hold up commits.
    pub fn clean_up(&mut self, kept: u64, reserve_bytes: u64) {
        self.wait_for_cleanup();
        let numbers = segment_numbers(&self.path).unwrap_or_default();
        let older = numbers.into_iter().filter(|number| *number < kept);
        let older: Vec<PathBuf> = older.map(|number| self.segment(number)).collect();
        let reserve = self.reserve();
        let clean_up = move || {
            // Oldest first, and no further after a failure, so that the rest has no gap.
            if let Err(error) = older.iter().try_for_each(fs::remove_file) {
                tracing::warn!(%error, "cannot delete an old journal file");
            }
            if let Err(error) = resize_reserve(&reserve, reserve_bytes) {
                tracing::debug!(%error, "cannot set room aside for a full disk");
            }
        };
        self.cleanup = std::thread::Builder::new().spawn(clean_up).ok();
    }

    pub fn wait_for_cleanup(&mut self) {
        self.cleanup.take().map(JoinHandle::join);
    }
}

pub(super) fn segment_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{number:010}"))
}

/// The numbers of the journal's files, oldest first.
pub(super) fn segment_numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for file in fs::read_dir(folder)? {
        let name = file?.file_name();
        let digits = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        let digits = digits.filter(|digits| digits.len() == 10);
        numbers.extend(digits.and_then(|digits| digits.parse::<u64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// Takes as much of `bytes` as the disk has.
fn resize_reserve(path: &Path, bytes: u64) -> io::Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    let (size, disk) = (file.metadata()?.len(), rustix::fs::fstatvfs(&file)?);
    if size >= bytes {
        return file.set_len(bytes);
    }
    let bytes = bytes.min(size + disk.f_bavail * disk.f_frsize);
    Ok(rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, bytes)?)
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.wait_for_cleanup();
    }
}
