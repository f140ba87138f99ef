//! Tokens, strangers and browsers.

use std::process::Command;

use reqwest::blocking::RequestBuilder;
use rustix::process::Signal;

use crate::support::events::{VALIDATIONS, validation};
use crate::support::{Daemon, Response, Setup, assert_contains};

const POSTS: [&str; 3] = ["/api/v1/events", "/api/v1/slurm", "/api/v1/aurora/east"];
const READS: [&str; 6] = [
    "/metrics",
    "/",
    "/api/v1/jobs",
    "/api/v1/job?job=j",
    "/api/v1/preemptions",
    "/api/v1/openapi.json",
];

fn post(daemon: &Daemon, path: &str) -> RequestBuilder {
    daemon.post_request(path).body(validation("j").to_string())
}

fn status(request: RequestBuilder) -> u16 {
    Response::of(request).status
}

#[test]
fn each_token_opens_its_own_routes_as_bearer_or_basic_and_is_never_logged() {
    let setup = Setup::new().flag("--log.level", "debug");
    let daemon = setup
        .env("SCHED_EXPORTER_INGEST_TOKEN", "in:gest-secret")
        .env("SCHED_EXPORTER_READ_TOKEN", "read-secret")
        .start();
    let posts = POSTS.map(|path| (post(&daemon, path), "in:gest-secret", "read-secret"));
    let reads = READS.map(|path| (daemon.get_request(path), "read-secret", "in:gest-secret"));
    for (request, token, other_token) in posts.into_iter().chain(reads) {
        let request = || request.try_clone().unwrap();
        let refusal = Response::of(request()).expect(401);
        assert!(
            refusal.headers.contains_key("www-authenticate") && !refusal.text.contains("secret")
        );
        for wrong in [other_token, "", &token[1..], &format!("{token}x")] {
            assert_eq!(
                (
                    status(request().bearer_auth(wrong)),
                    status(request().basic_auth("anyone", Some(wrong)))
                ),
                (401, 401)
            );
        }
        assert_eq!(
            (
                status(request().bearer_auth(token)),
                status(request().basic_auth("anyone", Some(token)))
            ),
            (200, 200)
        );
    }
    daemon.get("/-/healthy").expect(200);
    daemon.get("/-/ready").expect(200);
    assert!(!daemon.log().contains("secret"));
}

#[test]
fn a_token_may_be_any_text_and_its_scheme_in_any_case() {
    let daemon = Setup::new().env("SCHED_EXPORTER_READ_TOKEN", "öppna dig").start();
    let request = || daemon.get_request("/metrics");
    assert_eq!(status(request().header("Authorization", "bearer  öppna dig".as_bytes())), 200);
    assert_eq!(status(request().basic_auth("", Some("öppna dig"))), 200);
}

#[test]
fn an_empty_token_stops_the_start_and_help_shows_none() {
    assert_contains(
        &Setup::new().env("SCHED_EXPORTER_READ_TOKEN", " ").refusal(),
        "SCHED_EXPORTER_READ_TOKEN is empty",
    );
    let help = Setup::new()
        .env("SCHED_EXPORTER_INGEST_TOKEN", "hunter2")
        .command()
        .arg("--help")
        .output()
        .unwrap();
    assert!(help.status.success() && !String::from_utf8_lossy(&help.stdout).contains("hunter2"));
}

#[test]
fn sighup_reads_a_token_file_again_and_keeps_the_old_token_if_it_is_bad() {
    let setup = Setup::new().flag("--web.ingest-token-file", "token");
    setup.write("token", "\u{feff}first\r\n");
    let daemon = setup.start();
    let statuses =
        || ["first", "second"].map(|token| status(post(&daemon, POSTS[0]).bearer_auth(token)));
    assert_eq!(statuses(), [200, 401]);
    setup.write("token", "second\n");
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    assert_eq!(statuses(), [401, 200]);
    setup.write("token", "");
    daemon.signal(Signal::HUP);
    daemon.wait_for_sum("sched_exporter_config_last_reload_successful", 0.0);
    assert_eq!(statuses(), [401, 200]);
}

#[test]
fn a_browser_cannot_post_for_a_foreign_page() {
    let daemon = Setup::new().switch("--web.allow-anonymous-posts").start();
    let foreign: [&[(&str, &str)]; 5] = [
        &[("Origin", "https://news.example")],
        &[("Origin", "null")],
        &[("Origin", "http://127.0.0.1:1")],
        &[("Origin", "http://rebound.example:10477"), ("Host", "rebound.example:10477")],
        &[("Sec-Fetch-Site", "cross-site")],
    ];
    for headers in foreign {
        assert_contains(
            &daemon.post_with(headers, validation("j").to_string()).expect(403).error(),
            "browser",
        );
    }
    daemon.post_with(&[("Origin", &daemon.url)], validation("j").to_string()).expect(200);
    assert_eq!(daemon.scrape().one(VALIDATIONS), 1.0);
}

#[test]
fn a_foreign_page_that_points_its_name_at_loopback_cannot_read() {
    let read = |daemon: &Daemon, host: &str, path: &str| {
        Response::of(daemon.get_request(path).header("Host", host).bearer_auth("secret"))
    };
    let daemon = Setup::new().flag("--web.allowed-hosts", "a.example,metrics.example").start();
    for host in ["rebound.example:10477", "localhost.example", "127.0.0.1.example", "x.a.example."]
    {
        for path in READS {
            assert_contains(&read(&daemon, host, path).expect(403).text, "--web.allowed-hosts");
        }
        read(&daemon, host, "/-/ready").expect(200);
    }
    for host in
        ["localhost:1", "[::1]:1", "head-node", "host.docker.internal", "Metrics.example:80"]
    {
        read(&daemon, host, "/metrics").expect(200);
    }
    read(&Daemon::start(), "metrics.example", "/").expect(403);
    let guarded = Setup::new().env("SCHED_EXPORTER_READ_TOKEN", "secret").start();
    read(&guarded, "metrics.example", "/").expect(200);
}

#[test]
fn a_post_through_a_proxy_is_no_post_from_loopback() {
    let relay = |daemon: Daemon| {
        daemon.post_with(&[("X-Forwarded-For", "192.0.2.1")], validation("j").to_string())
    };
    let refusal = relay(Daemon::start()).expect(403).error();
    assert_contains(&refusal, "SCHED_EXPORTER_INGEST_TOKEN");
    assert_contains(&refusal, "--web.allow-anonymous-posts");
    relay(Setup::new().config("web.allow-anonymous-posts = true").start()).expect(200);
}

#[test]
#[ignore = "needs root, curl and iproute2, for a network namespace with an address that is not loopback"]
fn strangers_need_a_token_or_the_option() {
    let statuses = |setup: Setup| {
        let (inner, mut command) = (setup.command(), Command::new("unshare"));
        let script = r#"ip link set lo up && ip address add 192.0.2.1/32 dev lo && exec "$@""#;
        command
            .args(["--net", "sh", "-c", script, "-"])
            .arg(inner.get_program())
            .args(inner.get_args());
        command
            .current_dir(setup.folder())
            .envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let daemon = setup.try_start_with(command).unwrap();
        ["127.0.0.1", "192.0.2.1"].map(|host| {
            let mut curl = Command::new("nsenter");
            curl.args([
                "--net",
                "--target",
                &daemon.pid().to_string(),
                "curl",
                "--noproxy",
                "*",
                "-so/dev/null",
                "-w%{http_code}",
            ]);
            curl.args([
                "-d",
                &validation("j").to_string(),
                &format!("http://slurm:secret@{host}:10477/api/v1/events"),
            ]);
            String::from_utf8(curl.output().unwrap().stdout).unwrap()
        })
    };
    let setup = || Setup::new().flag("--web.listen-address", ":10477");
    assert_eq!(statuses(setup()), ["200", "403"]);
    assert_eq!(statuses(setup().switch("--web.allow-anonymous-posts")), ["200", "200"]);
    assert_eq!(statuses(setup().env("SCHED_EXPORTER_INGEST_TOKEN", "secret")), ["200", "200"]);
    assert_eq!(statuses(setup().env("SCHED_EXPORTER_INGEST_TOKEN", "another")), ["401", "401"]);
}
