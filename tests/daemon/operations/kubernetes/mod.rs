//! The Helm chart, and the plain manifests that are made from it.

mod chart;
mod helm;
mod manifests;
mod pod;

use std::process::Output;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{run, text};
use crate::support::api_server::ApiServer;
use crate::support::events::EXAMPLE;
use crate::support::{Daemon, Response, repo};

/// What a program that must succeed printed on its standard output.
#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn get(cluster: &ApiServer, what: &str) -> Value {
    run(&mut cluster.kubectl(&format!("get {what} -o json"))).parse().unwrap()
}

/// The key of a Secret, if there are both.
fn secret(cluster: &ApiServer, name: &str, key: &str) -> Option<String> {
    let found = run(&mut cluster.kubectl(&format!("get secret {name} --ignore-not-found -o json")));
    let encoded = found.parse::<Value>().ok()?["data"][key].as_str()?.to_owned();
    Some(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap())
}

fn install_the_first_release(cluster: &ApiServer) {
    run(cluster.kubectl("apply -f").arg(repo("tests/fixtures/manifests-0.1.0.yaml")));
}

/// The ingest token and the read token.
fn tokens(cluster: &ApiServer, name: &str) -> [String; 2] {
    ["ingest-token", "read-token"].map(|key| secret(cluster, name, key).expect(key))
}

/// The requests come from loopback, as they do behind a sidecar.
#[track_caller]
fn assert_guarded(daemon: &Daemon, [ingest, read]: &[String; 2]) {
    let post = || daemon.post_request("/api/v1/events").body(EXAMPLE);
    Response::of(post()).expect(401);
    Response::of(post().bearer_auth(read)).expect(401);
    Response::of(post().bearer_auth(ingest)).expect(200);
    for path in ["/", "/metrics", "/api/v1/jobs"] {
        daemon.get(path).expect(401);
        Response::of(daemon.get_request(path).bearer_auth(ingest)).expect(401);
        Response::of(daemon.get_request(path).bearer_auth(read)).expect(200);
    }
}
