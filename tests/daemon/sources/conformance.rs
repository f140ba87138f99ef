//! What every source must do. A source's tests play its scheduler by implementing [`Posted`] or
//! [`Watched`], and then say `conformance!(posted Slurm)` or `conformance!(watched Nomad)`.
//!
//! Preemption `number` has one victim, of the job `victim-NUMBER` and the tenant `lab`, which held
//! 1 GiB of memory for 60 s. Its documents carry [`SECRET`] wherever real ones carry a script, an
//! argument or an environment value.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, Signal, prlimit};
use serde_json::json;

use super::mock::{Mock, Reply, Request};
use super::rig::{Poster, Rig, Server, about, deliver, wait_for_some, watching};
use crate::support::pki::Authority;
use crate::support::{Daemon, Response, Setup, assert_contains, repo, wait_until};

pub const SECRET: &str = "hunter2-planted";

/// A scheduler that posts to `/api/v1/SOURCE`.
pub trait Posted {
    const SOURCE: &str;

    /// All that it posts about that preemption.
    fn preemption(number: u32) -> Vec<String>;
    /// JSON with the secret as a value of the wrong type, which a parser's error would quote.
    fn unreadable() -> String;
}

/// A scheduler that the exporter connects to. It starts empty.
pub trait Watched: Default + Send + Sync + 'static {
    const SOURCE: &str;

    /// The source's table in the config file. It may write other files through `setup`.
    fn table(setup: &Setup, endpoint: &Endpoint) -> String;
    /// Answers a request whose token is right. A stream goes on until [`Reply::pause`] fails.
    fn answer(&self, request: &Request, reply: &mut Reply) -> io::Result<()>;
    /// Answers a request whose token is wrong.
    fn refuse(reply: &mut Reply) -> io::Result<()> {
        reply.send(401, "")
    }
    fn preempt(&self, number: u32);
    /// Reports that victim again, in every way that the real one does.
    fn repeat(&self, number: u32);
    /// Reports a document with the secret as a value of the wrong type.
    fn garble(&self);
    /// Forgets its history, so that no position from before can be resumed.
    fn expire(&self);
}

/// How the exporter reaches a scheduler. Paths are absolute.
#[derive(Clone, Default)]
pub struct Endpoint {
    /// The `scheduler` label; it may be empty.
    pub scheduler: String,
    pub url: String,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

impl Endpoint {
    /// As a `[[source.nomad]]` or a `[[source.yarn]]` table.
    pub fn table(&self, kind: &str) -> String {
        let Endpoint { scheduler, url, token_file, ca_file } = self;
        let files = [("token-file", token_file), ("tls-ca-file", ca_file)].into_iter();
        let files: String = files
            .filter_map(|(key, file)| Some(format!("{key} = {:?}\n", file.as_ref()?)))
            .collect();
        format!("[[source.{kind}]]\nscheduler = {scheduler:?}\nurl = {url:?}\n{files}")
    }
}

macro_rules! conformance {
    (posted $scheduler:ident) => {
        conformance!(@all $scheduler, Posted, Poster,
            a_post_with_the_wrong_token_is_refused_and_can_come_again
            a_document_that_is_broken_or_too_large_is_dropped_with_200
            a_post_that_cannot_be_stored_is_refused_and_can_come_again
            a_post_that_is_cut_off_is_refused_and_can_come_again
            the_path_names_the_scheduler_but_not_the_source);
    };
    (watched $scheduler:ident) => {
        conformance!(@all $scheduler, Watched, Server,
            a_scheduler_that_is_down_at_start_is_read_once_it_is_up
            a_dropped_connection_loses_and_repeats_nothing
            what_happens_while_the_exporter_is_dead_is_counted
            a_refused_token_shows_and_a_rotated_one_is_picked_up
            an_expired_position_shows_as_a_gap
            tls_needs_the_private_authority_and_works_with_it
            a_failing_source_does_not_stop_the_others);
    };
    (@all $scheduler:ident, $kind:ident, $rig:ident, $($own:ident)*) => {
        mod conformance {
            use $crate::sources::conformance::{self as suite, conformance};

            conformance!(@each $crate::sources::rig::$rig<super::$scheduler>,
                a_victim_counts_once_across_repeats_and_crashes
                an_unreadable_document_is_counted_and_skipped
                no_secret_reaches_the_log_the_store_or_a_reply
                a_checkpoint_rule_and_a_tenant_rewrite_apply
                health_metrics_tell_no_data_from_data);
            conformance!(@each super::$scheduler, $($own)*);

            #[test]
            fn users_can_find_it() {
                suite::users_can_find(<super::$scheduler as suite::$kind>::SOURCE);
            }
        }
    };
    (@each $subject:ty, $($test:ident)*) => {$(
        #[test]
        fn $test() {
            suite::$test::<$subject>();
        }
    )*};
}
pub(crate) use conformance;

pub fn users_can_find(source: &str) {
    let (daemon, route) = (Daemon::start(), format!("/api/v1/{source}"));
    assert_contains(
        &std::fs::read_to_string(repo("README.md")).unwrap(),
        &format!("docs/sources/{source}.md"),
    );
    assert_contains(&daemon.get("/").text.to_lowercase(), source);
    let takes_posts = daemon.get(&route).status == 405;
    assert_eq!(
        daemon.get("/api/v1/openapi.json").json()["paths"].get(&route).is_some(),
        takes_posts
    );
}

/// Waits for the last of these victims, and then wants each once, at its full cost, and no other.
#[track_caller]
pub fn expect_victims(daemon: &Daemon, numbers: &[u32]) {
    // Aurora's job names start with their environment.
    let sums = |selector| -> BTreeMap<String, f64> {
        let sums = daemon.scrape().sum_by(selector, &["tenant", "job_name"]).into_iter();
        sums.map(|(job, sum)| (job.replace("/devel/", "/"), sum)).collect()
    };
    let last = format!("lab/victim-{}", numbers[numbers.len() - 1]);
    wait_until(&last, || sums("sched_preempted_tasks_total").contains_key(&last));
    let minute = 60.0 * f64::from(1 << 30);
    for (selector, each) in [
        ("sched_preempted_tasks_total", 1.0),
        (r#"sched_preempted_resource_seconds_total{resource="memory_bytes"}"#, minute),
        (r#"sched_ended_resource_seconds_total{resource="memory_bytes"}"#, minute),
    ] {
        let expected: BTreeMap<_, _> =
            numbers.iter().map(|number| (format!("lab/victim-{number}"), each)).collect();
        assert_eq!(sums(selector), expected, "{selector}");
    }
}

pub fn a_victim_counts_once_across_repeats_and_crashes<R: Rig>() {
    let (rig, daemon) = R::start(Setup::new());
    rig.preempt(&daemon, 1);
    expect_victims(&daemon, &[1]);
    rig.repeat(&daemon, 1);
    rig.preempt(&daemon, 2);
    expect_victims(&daemon, &[1, 2]);

    let daemon = daemon.crash_and_restart();
    rig.repeat(&daemon, 1);
    rig.repeat(&daemon, 2);
    rig.preempt(&daemon, 3);
    // Whether or not it has got to the third.
    let daemon = daemon.crash_and_restart();
    rig.repeat(&daemon, 3);
    rig.preempt(&daemon, 4);
    expect_victims(&daemon, &[1, 2, 3, 4]);
}

pub fn an_unreadable_document_is_counted_and_skipped<R: Rig>() {
    let (rig, daemon) = R::start(Setup::new());
    rig.preempt(&daemon, 1);
    expect_victims(&daemon, &[1]);
    assert_eq!(daemon.scrape().one(&about(R::SOURCE, "source_dropped_documents_total")), 0.0);
    rig.garble(&daemon);
    rig.preempt(&daemon, 2);
    expect_victims(&daemon, &[1, 2]);
    wait_for_some(&daemon, R::SOURCE, "source_dropped_documents_total");
    daemon.wait_for_log("a document cannot be read");
    assert_eq!(daemon.scrape().sum("sched_exporter_source_errors_total"), 0.0);
}

pub fn no_secret_reaches_the_log_the_store_or_a_reply<R: Rig>() {
    let setup = Setup::new().flag("--log.level", "debug").flag("--history.retention", 0);
    let (rig, daemon) = R::start(setup);
    rig.garble(&daemon);
    rig.preempt(&daemon, 1);
    expect_victims(&daemon, &[1]);
    daemon.wait_for_log("a document cannot be read");
    // The log keeps its order, so all about the victim stands before this.
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");

    let mut stored = String::new();
    for file in std::fs::read_dir(daemon.setup.storage()).unwrap() {
        stored += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap());
    }
    // Aurora's job names start with their environment, so the name is taken from a scrape.
    let (job, _) =
        daemon.scrape().sum_by("sched_preempted_tasks_total", &["job_name"]).pop_first().unwrap();
    let job = format!("/api/v1/job?scheduler=&tenant=lab&job={job}");
    let replies = ["/metrics", "/?window=all", "/api/v1/jobs", &job, "/api/v1/preemptions"]
        .map(|path| (path, daemon.get(path).expect(200).text));
    for (place, text) in [("the store", stored), ("the log", daemon.log())].iter().chain(&replies) {
        assert!(text.contains("victim-1"), "{place} tells nothing of the victim");
        assert!(!text.contains(SECRET), "the secret is in {place}");
    }
}

pub fn a_checkpoint_rule_and_a_tenant_rewrite_apply<R: Rig>() {
    let (rig, daemon) = R::start(Setup::new().config(""));
    let sources = std::fs::read_to_string(daemon.setup.folder().join("config.toml")).unwrap();
    let rules = "[[rewrite]]\nfield = 'tenant'\npattern = 'lab'\nreplacement = 'team'\n\
                 [[checkpoint]]\ntenant = 'team'\nevery = '45s'\n";
    daemon.setup.write("config.toml", format!("{sources}\n{rules}"));
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    rig.preempt(&daemon, 1);
    daemon.wait_for_sum(r#"sched_preempted_tasks_total{tenant="team"}"#, 1.0);
    let gib_seconds = |family| {
        daemon.scrape().one(&format!(r#"{family}{{resource="memory_bytes"}}"#)) / f64::from(1 << 30)
    };
    assert_eq!(gib_seconds("sched_preempted_resource_seconds_total"), 15.0);
    assert_eq!(gib_seconds("sched_ended_resource_seconds_total"), 60.0);
}

pub fn health_metrics_tell_no_data_from_data<R: Rig>() {
    let (rig, daemon) = R::start(Setup::new());
    let last_event = about(R::SOURCE, "last_event_timestamp_seconds");
    let events =
        |daemon: &Daemon| daemon.scrape().sum_by(&about(R::SOURCE, "events_total"), &["result"]);
    assert_eq!(daemon.scrape().sum(&last_event), 0.0);
    assert_eq!(events(&daemon)["accepted"], 0.0);

    rig.preempt(&daemon, 1);
    wait_for_some(&daemon, R::SOURCE, "last_event_timestamp_seconds");
    expect_victims(&daemon, &[1]);
    assert!(events(&daemon)["accepted"] > 0.0);
    assert_eq!(events(&daemon)["rejected"], 0.0);
    assert_eq!(daemon.scrape().sum("sched_exporter_source_gaps_total"), 0.0);
    let before = daemon.scrape().one(&last_event);
    assert!(daemon.crash_and_restart().scrape().one(&last_event) >= before);
}

pub fn a_post_with_the_wrong_token_is_refused_and_can_come_again<P: Posted>() {
    let daemon = Setup::new().env("SCHED_EXPORTER_INGEST_TOKEN", "right").start();
    for (token, status) in [("wrong", 401), ("right", 200)] {
        assert!(!daemon.scrape().has("sched_preempted_tasks_total"));
        for document in P::preemption(1) {
            let request = daemon.post_request(&format!("/api/v1/{}", P::SOURCE));
            Response::of(request.basic_auth("any", Some(token)).body(document)).expect(status);
        }
    }
    daemon.wait_for_log(&format!(
        r#"a post is refused source="{}" why="this needs the ingest token"#,
        P::SOURCE
    ));
    assert!(!daemon.log().contains("wrong"));
    assert!(
        daemon.scrape().one(r#"sched_exporter_refused_requests_total{reason="bad_token"}"#) > 0.0
    );
    expect_victims(&daemon, &[1]);
}

pub fn a_document_that_is_broken_or_too_large_is_dropped_with_200<P: Posted>() {
    let (rig, daemon) = Poster::<P>::start(Setup::new());
    let whole = P::preemption(2).remove(0);
    let documents = [
        Vec::new(),
        b"{}".to_vec(),
        b"\xff\xfe".to_vec(),
        whole.as_bytes()[..whole.len() - 1].to_vec(),
        b"[".repeat(100_000),
        [whole.as_bytes(), &vec![b' '; 64 << 20]].concat(),
    ];
    let count = documents.len() as f64;
    for document in documents {
        assert!(deliver(&daemon, P::SOURCE, document).json()["error"].is_string());
    }
    assert_eq!(daemon.scrape().one(&about(P::SOURCE, "source_dropped_documents_total")), count);
    rig.preempt(&daemon, 1);
    expect_victims(&daemon, &[1]);
}

pub fn a_post_that_cannot_be_stored_is_refused_and_can_come_again<P: Posted>() {
    let (rig, daemon) = Poster::<P>::start(Setup::new());
    let limit_files = |current| {
        prlimit(Some(daemon.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    };
    limit_files(Some(0));
    for document in P::preemption(1) {
        let request = daemon.post_request(&format!("/api/v1/{}", P::SOURCE));
        Response::of(request.body(document)).expect(503);
    }
    limit_files(None);
    rig.preempt(&daemon, 1);
    expect_victims(&daemon, &[1]);
}

pub fn a_post_that_is_cut_off_is_refused_and_can_come_again<P: Posted>() {
    let (rig, daemon) = Poster::<P>::start(Setup::new());
    let document = P::preemption(1).remove(0);
    let (length, half) = (document.len(), &document[..document.len() / 2]);
    for framing in [
        format!("Content-Length: {length}\r\n\r\n"),
        format!("Transfer-Encoding: chunked\r\n\r\n{length:x}\r\n"),
    ] {
        let mut stream = TcpStream::connect(daemon.address()).unwrap();
        write!(stream, "POST /api/v1/{} HTTP/1.1\r\nHost: localhost\r\n{framing}{half}", P::SOURCE)
            .unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        assert_contains(&io::read_to_string(stream).unwrap(), "HTTP/1.1 400");
    }
    assert_eq!(daemon.scrape().one(&about(P::SOURCE, "source_dropped_documents_total")), 0.0);
    rig.preempt(&daemon, 1);
    expect_victims(&daemon, &[1]);
}

pub fn the_path_names_the_scheduler_but_not_the_source<P: Posted>() {
    let daemon = Daemon::start();
    let sources = || daemon.scrape().sum_by("sched_exporter_events_total", &["source"]).len();
    let before = sources();
    for name in ["/east", "/z%C3%BCrich%20%221%22", "/"] {
        for document in P::preemption(1) {
            deliver(&daemon, &format!("{}{name}", P::SOURCE), document);
        }
    }
    assert_eq!(
        daemon.scrape().sum_by("sched_preempted_tasks_total", &["scheduler"]),
        ["east", "zürich \"1\"", ""].map(|name| (name.to_owned(), 1.0)).into()
    );
    assert_eq!(sources(), before);
}

/// Waits for a failure of the source, and returns the line of the log that says why.
#[track_caller]
pub fn expect_failure(daemon: &Daemon, source: &str) -> String {
    wait_for_some(daemon, source, "source_errors_total");
    assert_eq!(daemon.scrape().one(&about(source, "source_up")), 0.0);
    daemon.wait_for_log("the source failed");
    daemon.log().lines().rfind(|line| line.contains("the source failed")).unwrap().to_owned()
}

pub fn a_scheduler_that_is_down_at_start_is_read_once_it_is_up<W: Watched>() {
    let mut server = Server::<W>::down(Mock::plain());
    let daemon = watching::<W>(Setup::new(), &[server.endpoint()]).start();
    assert_contains(&expect_failure(&daemon, W::SOURCE), "refused");
    daemon.get("/-/ready").expect(200);
    server.come_up();
    wait_for_some(&daemon, W::SOURCE, "source_up");
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
}

pub fn a_dropped_connection_loses_and_repeats_nothing<W: Watched>() {
    let (server, daemon) = Server::<W>::start(Setup::new());
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
    *server.hang_ups.lock() = 2;
    server.mock.drop_connections();
    server.scheduler.preempt(2);
    wait_for_some(&daemon, W::SOURCE, "source_errors_total");
    server.scheduler.preempt(3);
    expect_victims(&daemon, &[1, 2, 3]);
    wait_for_some(&daemon, W::SOURCE, "source_up");
    assert_eq!(daemon.scrape().one(&about(W::SOURCE, "source_gaps_total")), 0.0);
}

pub fn what_happens_while_the_exporter_is_dead_is_counted<W: Watched>() {
    let (server, daemon) = Server::<W>::start(Setup::new());
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
    let setup = daemon.kill();
    server.scheduler.preempt(2);
    let daemon = setup.start();
    expect_victims(&daemon, &[1, 2]);
    assert_eq!(daemon.scrape().one(&about(W::SOURCE, "source_gaps_total")), 0.0);
}

pub fn a_refused_token_shows_and_a_rotated_one_is_picked_up<W: Watched>() {
    let (server, setup) = (Server::<W>::up(Mock::plain()), Setup::new());
    *server.token.lock() = Some("token-1".into());
    let token_file = Some(setup.write("token", "token-0"));
    let endpoints = [Endpoint { token_file, ..server.endpoint() }];
    let daemon = watching::<W>(setup.flag("--log.level", "debug"), &endpoints).start();
    expect_failure(&daemon, W::SOURCE);
    daemon.setup.write("token", "token-1");
    wait_for_some(&daemon, W::SOURCE, "source_up");
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);

    *server.token.lock() = Some("token-2".into());
    server.mock.drop_connections();
    daemon.wait_for_sum(&about(W::SOURCE, "source_up"), 0.0);
    server.scheduler.preempt(2);
    daemon.setup.write("token", "token-2");
    expect_victims(&daemon, &[1, 2]);
    assert!(!daemon.log().contains("token-"));
}

pub fn an_expired_position_shows_as_a_gap<W: Watched>() {
    let (server, daemon) = Server::<W>::start(Setup::new());
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
    let setup = daemon.kill();
    server.scheduler.expire();
    let daemon = setup.start();
    wait_for_some(&daemon, W::SOURCE, "source_gaps_total");
    daemon.wait_for_log("may have missed something");
    wait_for_some(&daemon, W::SOURCE, "source_up");
    server.scheduler.preempt(2);
    expect_victims(&daemon, &[1, 2]);
}

pub fn tls_needs_the_private_authority_and_works_with_it<W: Watched>() {
    let authority = Authority::new();
    let server = Server::<W>::up(Mock::tls(&authority, None));
    let trusting = |authority: &Authority| {
        let setup = Setup::new();
        let ca_file = Some(setup.write("ca.pem", authority.pem()));
        watching::<W>(setup, &[Endpoint { ca_file, ..server.endpoint() }]).start()
    };
    assert_contains(&expect_failure(&trusting(&Authority::new()), W::SOURCE), "certificate");
    assert!(server.mock.requests().is_empty());

    let daemon = trusting(&authority);
    wait_for_some(&daemon, W::SOURCE, "source_up");
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
}

pub fn a_failing_source_does_not_stop_the_others<W: Watched>() {
    let (east, west) = (Server::<W>::down(Mock::plain()), Server::<W>::up(Mock::plain()));
    let endpoints = [("east", &east), ("west", &west)]
        .map(|(name, server)| Endpoint { scheduler: name.into(), ..server.endpoint() });
    let daemon = watching::<W>(Setup::new(), &endpoints).start();
    assert_contains(&expect_failure(&daemon, &format!("{}/east", W::SOURCE)), "/east");
    wait_for_some(&daemon, &format!("{}/west", W::SOURCE), "source_up");
    west.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
    assert_eq!(daemon.scrape().sum(r#"sched_preempted_tasks_total{scheduler="west"}"#), 1.0);
    assert_eq!(daemon.count(json!({"type": "allocation_run", "duration_seconds": 1})), 1);
}
