//! HTTPS, client certificates, and their reloading.

use reqwest::Certificate;
use reqwest::blocking::Client;
use rustix::process::Signal;

use crate::support::events::{VALIDATIONS, validation};
use crate::support::pki::{Authority, Identity};
use crate::support::{Setup, assert_contains, client};

fn serving(identity: &Identity) -> Setup {
    let setup =
        Setup::new().flag("--web.tls-cert-file", "tls.crt").flag("--web.tls-key-file", "tls.key");
    install(&setup, identity);
    setup
}

fn install(setup: &Setup, identity: &Identity) {
    setup.write("tls.crt", &identity.certificate);
    setup.write("tls.key", &identity.key);
}

fn trusting(authority: &Authority, identity: Option<Identity>) -> Client {
    let builder =
        client().tls_certs_only([Certificate::from_pem(authority.pem().as_bytes()).unwrap()]);
    let pem = identity.map(|identity| identity.certificate + &identity.key);
    pem.into_iter()
        .fold(builder, |builder, pem| {
            builder.identity(reqwest::Identity::from_pem(pem.as_bytes()).unwrap())
        })
        .build()
        .unwrap()
}

#[test]
fn sighup_takes_a_new_certificate_and_keeps_the_old_one_if_it_is_bad() {
    let (old, new) = (Authority::new(), Authority::new());
    let mut daemon = serving(&old.issue()).start();
    daemon.client = trusting(&old, None);
    daemon.count(validation("j"));
    assert!(daemon.client.get(daemon.url.replace("https", "http")).send().is_err());

    install(&daemon.setup, &new.issue());
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("reloaded");
    assert!(trusting(&old, None).get(&daemon.url).send().is_err());

    daemon.setup.write("tls.key", old.issue().key);
    daemon.signal(Signal::HUP);
    daemon.wait_for_log("cannot use tls.crt with the key tls.key");
    daemon.client = trusting(&new, None);
    let scrape = daemon.scrape();
    assert_eq!(
        (scrape.one(VALIDATIONS), scrape.one("sched_exporter_config_last_reload_successful")),
        (1.0, 0.0)
    );
}

#[test]
fn with_a_client_authority_only_the_probes_need_no_certificate() {
    let (servers, clients) = (Authority::new(), Authority::new());
    let setup = serving(&servers.issue()).flag("--web.tls-client-ca-file", "clients.pem");
    setup.write("clients.pem", clients.pem());
    let mut daemon = setup.start();

    daemon.client = trusting(&servers, None);
    daemon.get("/-/ready").expect(200);
    assert_contains(&daemon.get("/metrics").expect(403).error(), "client certificate");
    daemon.post(validation("j")).expect(403);
    assert!(
        trusting(&servers, Some(servers.issue()))
            .get(format!("{}/metrics", daemon.url))
            .send()
            .is_err()
    );
    daemon.client = trusting(&servers, Some(clients.issue()));
    daemon.count(validation("j"));
    assert_eq!(daemon.scrape().one(VALIDATIONS), 1.0);
}

#[test]
fn a_file_with_no_certificate_is_named() {
    let setup = serving(&Authority::new().issue());
    setup.write("tls.crt", "not PEM");
    assert_contains(&setup.refusal(), "tls.crt holds no PEM certificate");
}
