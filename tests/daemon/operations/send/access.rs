//! Tokens, certificates and the URL.

use super::{Sent, events, sender};
use crate::support::pki::Authority;
use crate::support::{Daemon, Setup, assert_contains};

const NOTHING: &str = "0 events counted\nNot counted: anything from line 1 on";
const TOKEN: &str = "SCHED_EXPORTER_INGEST_TOKEN";

#[test]
fn the_token_comes_from_its_variable_or_a_file() {
    let daemon = Setup::new().env(TOKEN, "sesame").start();
    daemon.setup.write("token", "\u{feff}sesame\r\n");
    let command = || sender(&daemon, events(1));
    Sent::by(command().env(TOKEN, "sesame")).expect(0, "1 event counted");
    Sent::by(command().args(["--token-file", "token"])).expect(0, "1 event counted");
    assert_contains(&Sent::by(&mut command()).expect(1, NOTHING).complaints, TOKEN);
    let wrong = Sent::by(command().env(TOKEN, "barley")).expect(1, NOTHING).complaints;
    assert!(wrong.contains("token is wrong") && !wrong.contains("barley"), "{wrong}");
}

#[test]
fn a_private_authority_and_a_client_certificate_are_used_even_with_byte_order_marks() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let setup = Setup::new()
        .flag("--web.tls-cert-file", "server.crt")
        .flag("--web.tls-key-file", "server.key")
        .flag("--web.tls-client-ca-file", "ca.crt");
    let marked = |pem: String| format!("\u{feff}{pem}");
    setup.write("ca.crt", marked(authority.pem()));
    setup.write("other-ca.crt", stranger.pem());
    for name in ["server", "client"] {
        let identity = authority.issue();
        setup.write(&format!("{name}.crt"), marked(identity.certificate));
        setup.write(&format!("{name}.key"), marked(identity.key));
    }
    let daemon = setup.start();
    let send = |flags: &str| Sent::by(sender(&daemon, events(1)).args(flags.split(' ')));

    send("--tls-ca-file ca.crt --tls-cert-file client.crt --tls-key-file client.key")
        .expect(0, "1 event counted");
    for (flags, cause) in [
        ("--tls-ca-file ca.crt", "needs a TLS client certificate"),
        ("--tls-ca-file other-ca.crt", "invalid peer certificate"),
    ] {
        let complaints = send(flags).expect(1, NOTHING).complaints;
        assert!(complaints.contains(cause) && !complaints.contains("again"), "{complaints}");
    }
    let sent = send("--tls-ca-file client.key").expect(1, "");
    assert_contains(&sent.complaints, "client.key holds no PEM certificate");
}

#[test]
fn the_url_may_name_the_route_but_no_password() {
    let daemon = Daemon::start();
    let send = |url: String| Sent::by(sender(&daemon, events(1)).args(["--url", &url]));
    for end in ["/", "/api/v1/events"] {
        send(format!("{}{end}", daemon.url)).expect(0, "1 event counted");
    }
    assert_contains(&send(daemon.address().into()).expect(2, "").complaints, "http://HOST");
    let complaints = send(format!("http://a:sesame@{}", daemon.address())).expect(2, "").complaints;
    assert!(complaints.contains(TOKEN) && !complaints.contains("sesame"), "{complaints}");
}

#[test]
fn a_bad_flag_exits_with_2_and_sends_nothing() {
    let daemon = Daemon::start();
    for (flags, cause) in [
        (["--url", "nonsense"], "--url must be"),
        (["--timeout", "0"], "--timeout must be more than 0"),
        (["--timeout", "soon"], "--timeout"),
        (["--tls-ca-file", "ca.crt"], "https://"),
    ] {
        let sent = Sent::by(sender(&daemon, events(1)).args(flags)).expect(2, "");
        assert_contains(&sent.complaints, cause);
    }
    assert_eq!(daemon.scrape().sum(super::COUNTED), 0.0);
}

#[test]
fn loopback_is_not_reached_through_a_proxy() {
    let (daemon, proxy) = (Daemon::start(), Daemon::start());
    Sent::by(sender(&daemon, events(1)).env("http_proxy", &proxy.url)).expect(0, "1 event counted");
    assert_eq!(daemon.scrape().sum(super::COUNTED), 1.0);
}
