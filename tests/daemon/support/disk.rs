//! Ways to make the daemon's writes fail.

use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Resource, Rlimit, prlimit};

use super::{Daemon, Setup};

pub struct Undo<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Undo<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// No file of the daemon's may grow past this size, until what this returns is dropped.
pub fn limit_files(daemon: &Daemon, bytes: u64) -> Undo<impl FnMut() + use<>> {
    let (pid, limit) = (Some(daemon.pid()), Rlimit { current: Some(bytes), maximum: None });
    let usual = prlimit(pid, Resource::Fsize, limit).unwrap();
    Undo(move || _ = prlimit(pid, Resource::Fsize, usual))
}

/// A file system in memory, as the storage folder. Mounting it needs root.
pub struct SmallDisk(PathBuf);

impl SmallDisk {
    pub fn mount(setup: &Setup, size: &str) -> SmallDisk {
        std::fs::create_dir(setup.storage()).unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", &format!("size={size}"), "tmpfs"]).arg(setup.storage());
        assert!(mount.status().unwrap().success());
        SmallDisk(setup.storage())
    }

    /// Takes all the room that is left, until what this returns is dropped.
    pub fn fill(&self) -> Undo<impl FnMut() + use<>> {
        let filler = self.0.join("filler");
        std::fs::write(&filler, vec![1; 16 << 20]).unwrap_err();
        Undo(move || std::fs::remove_file(&filler).unwrap())
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
