//! `forget`, and importing the stretch again.

use super::{admin, complaint, lost_tasks, preemption};
use crate::support::events::{lines, with};
use crate::support::{Response, Setup, assert_contains};

#[test]
fn it_takes_out_one_schedulers_stretch_which_can_then_be_imported_again() {
    let event = |time: &str| with(with(preemption(time), "time", time), "id", time);
    let inside = lines(["2026-03-01T23:00:00Z", "2026-03-02T22:59:59Z"].map(event));
    let setup = Setup::new().flag("--history.retention", 0);
    let daemon = setup.start();
    daemon.count(lines(["2026-03-01T22:59:59Z", "2026-03-02T23:00:00Z"].map(event)));
    daemon.count(with(event("2026-03-02T12:00:00Z"), "scheduler", "another"));
    daemon.count(&inside);

    let day =
        ["--scheduler", "s", "--from", "2026-03-02", "--to", "2026-03-03", "--tz", "Europe/Berlin"];
    let forget = |more: &[&str]| admin(&setup, "forget", &[&day, more].concat());
    assert_contains(&complaint(&forget(&["--yes"])), "stop it first");
    // Killed, so that the last events may be in the journal alone.
    daemon.kill();
    let unanswered = complaint(&forget(&[]));
    assert_contains(&unanswered, "from 2026-03-01T23:00:00Z to 2026-03-02T23:00:00Z? [y/N]");
    assert_contains(&unanswered, "nothing was deleted");
    assert_contains(
        &String::from_utf8(forget(&["--yes"]).stdout).unwrap(),
        "Preempted tasks in it: 2\n",
    );

    let daemon = setup.start();
    assert_eq!(lost_tasks(&daemon), 3);
    let imported = Response::of(daemon.post_request("/api/v1/import").body(inside)).expect(200);
    assert_eq!((imported.json()["accepted"].as_u64(), lost_tasks(&daemon)), (Some(2), 5));
}

#[test]
fn it_names_what_is_wrong_with_its_arguments() {
    let daemon = Setup::new().start();
    daemon.count(preemption(0));
    let setup = daemon.stop();
    for (scheduler, from, problem) in [
        ("s", "March", "--from is \"March\""),
        ("s", "2026-03-02T10:07:00Z", "on a quarter hour"),
        ("typo", "2026-03-02", "no scheduler named \"typo\""),
    ] {
        let arguments = ["--scheduler", scheduler, "--from", from, "--to", "2026-04-01", "--yes"];
        assert_contains(&complaint(&admin(&setup, "forget", &arguments)), problem);
    }
}
