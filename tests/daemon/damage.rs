//! Stores that are torn, damaged, newer, unwritable or in use.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::events::{EXAMPLE, VALIDATIONS, validation};
use crate::support::store::{framed, frames};
use crate::support::{Daemon, Setup, assert_contains, wait_until};

/// Refuses to start, and leaves the files as they are.
#[track_caller]
fn assert_refuses(setup: &Setup, message: &str) {
    let before = setup.files();
    assert_contains(&setup.refusal(), message);
    assert!(setup.files() == before, "the files were changed");
}

#[test]
fn a_torn_last_write_is_dropped_and_the_rest_kept() {
    let daemon = Daemon::start();
    daemon.count(validation("j"));
    let setup = daemon.stop();
    let (path, acknowledged) = setup.newest_file();
    let daemon = setup.start();
    daemon.count(EXAMPLE);
    daemon.kill();
    let next_write = setup.newest_file().1[acknowledged.len()..].to_vec();

    let zeroed = |from: usize| [&next_write[..from], &vec![0; next_write.len() - from]].concat();
    let cuts =
        [1, 15, 16, 17, 900, next_write.len() - 200].map(|length| next_write[..length].to_vec());
    for tail in cuts.into_iter().chain([zeroed(0), zeroed(1000), vec![0xAB; 5000]]) {
        std::fs::write(&path, [&acknowledged[..], &tail].concat()).unwrap();
        let daemon = setup.start();
        assert_eq!(daemon.scrape().of_schedulers().samples.len(), 1);
        daemon.count(validation("j"));
        assert_eq!(daemon.crash_and_restart().scrape().one(VALIDATIONS), 2.0);
    }
}

#[test]
fn damage_anywhere_in_what_was_stored_stops_the_start() {
    let daemon = Daemon::start();
    (0..3).for_each(|_| _ = daemon.count(EXAMPLE));
    let setup = daemon.stop();
    let (path, whole) = setup.newest_file();
    // The last frame of a stop holds only the time.
    let end = whole.len() - 40;
    let flipped =
        [0, 16, 31, 32, 40].into_iter().chain((48..end).step_by(211)).chain([end - 1]).map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x10;
            bytes
        });
    let cut = [0, 20, 32, end / 2, end - 1].map(|length| whole[..length].to_vec());
    for damaged in flipped.chain(cut) {
        std::fs::write(&path, damaged).unwrap();
        assert_refuses(&setup, "the store is damaged");
    }
    assert_refuses(&setup, "Restore the folder from a backup, or move it aside");
}

#[test]
fn damage_before_a_good_frame_is_no_torn_write_even_just_after_a_crash() {
    let daemon = Daemon::start();
    daemon.count(validation("findable"));
    daemon.count(validation("later"));
    let setup = daemon.kill();
    let (path, mut bytes) = setup.newest_file();
    let at = memchr::memmem::find(&bytes, b"findable").unwrap();
    bytes[at] = b'F';
    std::fs::write(path, bytes).unwrap();
    assert_refuses(&setup, "the store is damaged");
}

#[test]
fn the_zeros_after_many_small_writes_are_no_torn_write_and_hide_no_damage() {
    let daemon = Daemon::start();
    let (mut posts, name) = (0, "n".repeat(500));
    wait_until("the journal to be padded", || {
        posts += (posts..posts + 20)
            .map(|job| daemon.count(validation(format!("{name}{job}-"))))
            .sum::<u64>();
        daemon.setup.newest_file().1.ends_with(&[0; 4096])
    });
    let setup = daemon.kill();
    let (path, whole) = setup.newest_file();
    let mut damaged = whole.clone();
    damaged[memchr::memmem::find(&whole, format!("n{}-", posts - 2).as_bytes()).unwrap()] = b'N';
    std::fs::write(&path, damaged).unwrap();
    assert_refuses(&setup, "the store is damaged");

    std::fs::write(&path, whole).unwrap();
    let daemon = setup.start();
    assert_eq!(daemon.scrape().sum(VALIDATIONS), posts as f64);
    assert!(!daemon.log().contains("cut short"), "{}", daemon.log());
}

#[test]
fn a_missing_file_stops_the_start() {
    let daemon = Daemon::start();
    daemon.count(EXAMPLE);
    let setup = daemon.stop();
    let (first, bytes) = setup.newest_file();
    std::fs::write(setup.storage().join("journal-0000000003"), bytes).unwrap();
    assert_refuses(&setup, "the file before it is missing");
    std::fs::remove_file(first).unwrap();
    assert_refuses(&setup, "the file before it is missing");
}

#[test]
fn an_older_file_that_a_crash_left_behind_does_no_harm() {
    let daemon = Daemon::start();
    daemon.count(validation("j"));
    daemon.force_checkpoint();
    let setup = daemon.stop();
    let (_, bytes) = setup.newest_file();
    let (header, payloads) = frames(&bytes);
    // The second file's checkpoint was cut short, and the third has a complete one.
    std::fs::write(setup.storage().join("journal-0000000002"), framed(header, &payloads[..1]))
        .unwrap();
    std::fs::write(setup.storage().join("journal-0000000003"), &bytes).unwrap();
    assert_eq!(setup.start().scrape().one(VALIDATIONS), 1.0);
}

#[test]
fn a_newer_store_is_left_for_the_newer_version() {
    let setup = Daemon::start().stop();
    let (path, mut bytes) = setup.newest_file();
    bytes[8] = 3;
    std::fs::write(path, bytes).unwrap();
    assert_refuses(
        &setup,
        "its format is version 3, and this one reads up to version 2. Nothing was changed. Run the newer version",
    );
}

#[test]
fn a_second_process_on_the_folder_is_refused_and_the_first_goes_on() {
    let daemon = Daemon::start();
    assert_contains(
        &daemon.setup.refusal(),
        "another sched-exporter is using the storage folder data",
    );
    assert_eq!(daemon.count(validation("j")), 1);
}

#[test]
fn an_unwritable_folder_is_one_clear_line() {
    let setup = Daemon::start().stop();
    let set_mode = |path: &std::path::Path, mode| {
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap()
    };
    set_mode(setup.folder(), 0o755);
    set_mode(&setup.storage(), 0o555);
    let mut command = setup.command();
    if rustix::process::geteuid().is_root() {
        // Root may write anywhere, and another user may not reach the build's folder.
        let copy = setup.folder().join("sched-exporter");
        assert!(
            Command::new("cp").arg(command.get_program()).arg(&copy).status().unwrap().success()
        );
        command = Command::new(copy);
        command.args(setup.command().get_args()).current_dir(setup.folder()).uid(65534);
    }
    let refusal = setup.try_start_with(command).err().unwrap();
    set_mode(&setup.storage(), 0o755);
    assert_contains(&refusal, "cannot use data for storage: Permission denied");
    assert_contains(&refusal, "give --storage.path a folder that this user can write to");

    let file = setup.write("a-file", "");
    assert_contains(
        &setup.clone().flag("--storage.path", file.display()).refusal(),
        "a-file for storage",
    );
}
