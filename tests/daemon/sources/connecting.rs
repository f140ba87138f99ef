//! The settings and the HTTP client that the Nomad and YARN sources share.

use super::conformance::{Endpoint, SECRET, Watched, expect_failure, expect_victims};
use super::mock::Mock;
use super::nomad::Nomad;
use super::rig::{Server, wait_for_some, watching};
use super::yarn::Yarn;
use crate::support::pki::Authority;
use crate::support::{Setup, assert_contains};

/// A standby of an older version, which drops the query.
fn redirecting(mut standby: Mock, to: &str) -> Mock {
    let to = to.to_owned();
    standby.serve(move |request, reply| {
        reply.begin(307, &[("Location", &format!("{to}{}", request.path)), ("Content-Length", "0")])
    });
    standby
}

#[test]
fn bad_settings_are_refused_in_words_that_hold_no_password() {
    let nomad = "[[source.nomad]]\nurl = 'http://127.0.0.1:1'\n";
    let yarn = "[[source.yarn]]\nscheduler = 'east'\nurl = 'http://127.0.0.1:1'\n";
    for (config, complaint) in [
        (nomad.repeat(2), "two [[source.nomad]] tables"),
        (yarn.repeat(2), "scheduler = \"east\""),
        ("[[source.kubernetes]]\n".repeat(2), "two [[source.kubernetes]] tables"),
        (format!("{nomad}interval = '1s'"), "line 3 column 1: unknown field `interval`"),
        (format!("{yarn}interval = 0"), "more than 0"),
        (format!("{yarn}tls-key-file = 'key'"), "given together"),
        (format!("{yarn}standby-urls = ['127.0.0.1:2']"), "standby-urls: the URL must"),
        ("[[source.nomad]]".into(), "source.nomad: the url is missing"),
    ] {
        assert_contains(&Setup::new().config(&config).refusal(), complaint);
    }
    for url in ["me:SECRET@localhost:1", "http://me:SECRET@", "http://localhost:1/SECRET@localhost"]
    {
        let refusal = Setup::new().flag("--source.yarn", url.replace("SECRET", SECRET)).refusal();
        assert!(refusal.contains("source.yarn") && !refusal.contains(SECRET), "{refusal}");
    }
    let setup = Setup::new().env("SCHED_EXPORTER_SOURCE_NOMAD", SECRET).switch("--help");
    let help = String::from_utf8(setup.command().output().unwrap().stdout).unwrap();
    assert!(help.contains("--source.nomad") && !help.contains(SECRET), "{help}");
}

#[test]
fn a_flag_beats_its_variable_which_beats_the_url_in_the_file() {
    let [in_file, in_variable, in_flag] = [(); 3].map(|()| Server::<Nomad>::up(Mock::plain()));
    let endpoint = Endpoint { scheduler: "east".into(), ..in_file.endpoint() };
    let setup = watching::<Nomad>(Setup::new(), &[endpoint])
        .env("SCHED_EXPORTER_SOURCE_NOMAD", &in_variable.mock.url);
    let daemon = setup.flag("--source.nomad", &in_flag.mock.url).start();
    wait_for_some(&daemon, "nomad/east", "source_up");
    assert!(in_file.mock.requests().is_empty() && in_variable.mock.requests().is_empty());

    let daemon = Setup::new().env("SCHED_EXPORTER_SOURCE_NOMAD", &in_variable.mock.url).start();
    wait_for_some(&daemon, "nomad", "source_up");
}

#[test]
fn nomads_own_variables_are_honoured() {
    let (authority, clients) = (Authority::new(), Authority::new());
    let server = Server::<Nomad>::up(Mock::tls(&authority, Some(&clients)));
    *server.token.lock() = Some("token-1".into());
    let setup = Setup::new().flag("--source.nomad", &server.mock.url).env("NOMAD_TOKEN", "token-1");
    std::fs::create_dir(setup.folder().join("authorities")).unwrap();
    setup.write("authorities/ca.pem", format!("\u{feff}{}", authority.pem().replace('\n', "\r\n")));
    expect_failure(&setup.clone().env("NOMAD_CAPATH", "authorities").start(), "nomad");
    assert!(server.mock.requests().is_empty(), "it got in with no client certificate");

    let identity = clients.issue();
    setup.write("cert.pem", identity.certificate);
    setup.write("key.pem", identity.key);
    let setup = setup.env("NOMAD_CLIENT_CERT", "cert.pem").env("NOMAD_CLIENT_KEY", "key.pem");
    wait_for_some(&setup.clone().env("NOMAD_CAPATH", "authorities").start(), "nomad", "source_up");

    let setup = setup.env("NOMAD_CACERT", "authorities/ca.pem").env("NOMAD_REGION", "eu");
    let misnamed = setup.clone().env("NOMAD_TLS_SERVER_NAME", "server.eu.nomad").start();
    assert_contains(&expect_failure(&misnamed, "nomad"), "not valid for name");
    drop(misnamed);
    wait_for_some(&setup.env("NOMAD_TLS_SERVER_NAME", "localhost").start(), "nomad", "source_up");
    assert_eq!(server.mock.requests().pop().unwrap().parameter("region"), Some("eu"));
}

#[test]
fn a_file_that_cannot_be_used_is_named() {
    let server = Server::<Yarn>::up(Mock::plain());
    let setup = Setup::new();
    let ca_file = Some(setup.write("ca.pem", "not a certificate"));
    for (endpoint, complaint) in [
        (Endpoint { ca_file, ..server.endpoint() }, "ca.pem holds no PEM certificate"),
        (Endpoint { token_file: Some("absent".into()), ..server.endpoint() }, "token file absent"),
    ] {
        let daemon = watching::<Yarn>(setup.clone(), &[endpoint]).start();
        assert_contains(&expect_failure(&daemon, "yarn"), complaint);
    }
}

#[test]
fn check_config_reads_the_files_of_sources_and_connects_to_nothing() {
    let (server, authority) = (Server::<Yarn>::up(Mock::plain()), Authority::new());
    let (setup, identity) = (Setup::new(), authority.issue());
    setup.write("ca.pem", authority.pem());
    setup.write("cert.pem", identity.certificate);
    setup.write("key.pem", identity.key);
    setup.write("token", SECRET);
    setup.write("kubeconfig", "kind: Config");
    let check = |kind: &str, keys: &str| {
        let url = if kind == "kubernetes" { "" } else { &format!("url = {:?}", server.mock.url) };
        let setup = setup.clone().config(&format!("[[source.{kind}]]\n{url}\n{keys}"));
        let output = setup.command().arg("check-config").output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    let all = "token-file = 'token'\ntls-ca-file = 'ca.pem'\n\
               tls-cert-file = 'cert.pem'\ntls-key-file = 'key.pem'";
    for (kind, keys) in [
        ("nomad", all),
        ("yarn", all),
        ("kubernetes", "kubeconfig = 'kubeconfig'"),
        ("kubernetes", ""),
    ] {
        assert_eq!(check(kind, keys), (Some(0), String::new()), "{kind}");
    }
    for (kind, keys, complaint) in [
        ("nomad", "token-file = 'absent'", "token file absent"),
        ("yarn", "tls-ca-file = 'token'", "token holds no PEM certificate"),
        ("nomad", "tls-cert-file = 'cert.pem'\ntls-key-file = 'token'", "with the key token"),
        ("kubernetes", "kubeconfig = 'absent'", "absent"),
        ("kubernetes", "kubeconfig = 'token'", "kubeconfig is not valid"),
    ] {
        let (code, error) = check(kind, keys);
        assert_contains(&error, complaint);
        assert!(code == Some(1) && !error.contains(SECRET), "{error}");
    }
    assert!(server.mock.requests().is_empty());
}

#[test]
fn credentials_in_a_url_are_sent_and_never_logged() {
    let mut server = Server::<Yarn>::down(Mock::plain());
    let url = server.mock.url.replace("://", &format!("://me:{SECRET}@"));
    let setup = Setup::new().flag("--source.yarn", format!("{url}/gateway/?key={SECRET}"));
    let daemon = setup.flag("--log.level", "debug").env("NOMAD_TOKEN", "token-1").start();
    assert_contains(&expect_failure(&daemon, "yarn"), &server.mock.url);
    server.come_up();
    daemon.wait_for_log("being read");

    let request = server.mock.requests().remove(0);
    assert_eq!(request.path, "/gateway/ws/v1/cluster/apps");
    assert_eq!(request.headers["authorization"], "Basic bWU6aHVudGVyMi1wbGFudGVk");
    assert_eq!(request.parameter("key"), Some(SECRET));
    assert!(!request.carries("token-1"));
    assert!(!daemon.log().contains(SECRET) && !daemon.get("/metrics").text.contains(SECRET));
}

fn a_redirect_is_followed_without_credentials<W: Watched>() {
    let active = Server::<W>::up(Mock::plain());
    let (standby, setup) = (redirecting(Mock::plain(), &active.mock.url), Setup::new());
    let url = standby.url.replace("://", "://me:password@") + "?key=password";
    let token_file = Some(setup.write("token", "token-1"));
    let daemon =
        watching::<W>(setup, &[Endpoint { url, token_file, ..Endpoint::default() }]).start();
    wait_for_some(&daemon, W::SOURCE, "source_up");
    active.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
    assert!(standby.requests().iter().all(|request| request.carries("token-1")));
    for request in active.mock.requests() {
        assert!(!request.carries("token-1") && !request.headers.contains_key("authorization"));
        assert!(request.parameter("key").is_none() && !request.query.is_empty());
    }
}

#[test]
fn another_host_gets_the_query_of_a_redirect_but_no_credentials() {
    a_redirect_is_followed_without_credentials::<Yarn>();
    a_redirect_is_followed_without_credentials::<Nomad>();
}

#[test]
fn a_redirect_in_a_circle_or_away_from_tls_is_a_failure() {
    let circle = redirecting(Mock::plain(), "");
    let daemon = Setup::new().flag("--source.yarn", &circle.url).start();
    assert_contains(&expect_failure(&daemon, "yarn"), "redirects more than 5 times");

    let (authority, setup) = (Authority::new(), Setup::new());
    let secure = redirecting(Mock::tls(&authority, None), &circle.url);
    let ca_file = Some(setup.write("ca.pem", authority.pem()));
    let endpoint = Endpoint { url: secure.url.clone(), ca_file, ..Endpoint::default() };
    let daemon = watching::<Yarn>(setup, &[endpoint]).start();
    assert_contains(&expect_failure(&daemon, "yarn"), "away from TLS");
}

#[test]
fn a_reply_past_the_limit_is_given_up() {
    let mut large = Mock::plain();
    large.serve(|_, reply| {
        reply.begin(200, &[])?;
        (0..130).try_for_each(|_| reply.write(vec![b' '; 1 << 20]))
    });
    let daemon = Setup::new().flag("--source.yarn", &large.url).start();
    assert_contains(&expect_failure(&daemon, "yarn"), "over 128 MiB");
}
