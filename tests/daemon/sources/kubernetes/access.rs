//! Finding the cluster and its credentials.

use std::process::Command;

use serde_json::json;

use super::cluster::Cluster;
use super::{SOURCE, kubeconfig, start};
use crate::sources::conformance::{SECRET, Watched, expect_failure, expect_victims};
use crate::sources::mock::Mock;
use crate::sources::rig::{Server, wait_for_some};
use crate::support::pki::Authority;
use crate::support::{Setup, assert_contains};

/// With the flag alone, and a home of its own.
fn with_flag() -> Setup {
    let setup = Setup::new().switch("--source.kubernetes").flag("--log.level", "debug");
    let home = setup.folder().display().to_string();
    setup.env("HOME", home)
}

#[test]
fn the_flag_is_enough_with_a_kubeconfig_and_files_as_editors_save_them() {
    let server = Server::<Cluster>::up(Mock::plain());
    *server.token.lock() = Some("right".into());
    let setup = with_flag().env("KUBECONFIG", "cluster.yaml");
    let token = setup.write("token", "\u{feff}right\r\n");
    let config = kubeconfig(json!({"server": server.mock.url}), json!({"tokenFile": token}));
    setup.write("cluster.yaml", format!("\u{feff}{config}\r\n"));
    let daemon = start(&setup);
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
}

#[test]
fn the_kubeconfig_at_home_works_with_a_client_certificate() {
    let (authority, clients) = (Authority::new(), Authority::new());
    let server = Server::<Cluster>::up(Mock::tls(&authority, Some(&clients)));
    let (setup, identity) = (with_flag(), clients.issue());
    let ca = setup.write("ca.pem", authority.pem());
    let user = json!({
        "client-certificate": setup.write("client.pem", identity.certificate),
        "client-key": setup.write("client.key", identity.key),
    });
    std::fs::create_dir(setup.folder().join(".kube")).unwrap();
    let cluster = json!({"server": server.mock.url, "certificate-authority": ca});
    setup.write(".kube/config", kubeconfig(cluster, user));
    start(&setup);
}

#[test]
fn a_proxy_is_used_and_named_unless_no_proxy_has_the_server() {
    let (server, closed) = (Server::<Cluster>::up(Mock::plain()), Mock::plain());
    let proxy = closed.url.replace("://", &format!("://user:{SECRET}@"));
    let setup = with_flag().env("KUBECONFIG", "cluster.yaml").env("HTTPS_PROXY", proxy);
    setup.write("cluster.yaml", kubeconfig(json!({"server": server.mock.url}), json!({})));
    let daemon = setup.start();
    let named = closed.url.replace("http://", "through the proxy ");
    assert_contains(&expect_failure(&daemon, SOURCE), &named);
    assert!(server.mock.requests().is_empty() && !daemon.log().contains(SECRET));

    let setup = daemon.kill();
    for exempt in [".svc, 127.0.0.1", "127.0.0.0/8", "*"] {
        start(&setup.clone().env("NO_PROXY", exempt));
    }
}

#[test]
fn a_fault_in_the_set_up_is_named_and_shows_no_credential() {
    let mock = Mock::plain();
    let plugin = |script: String| {
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
            "command": "/bin/sh", "args": ["-c", script],
        });
        kubeconfig(json!({"server": mock.url}), json!({"exec": exec}))
    };
    let in_file = |content: String| {
        let setup = with_flag().env("KUBECONFIG", "cluster.yaml");
        setup.write("cluster.yaml", content);
        setup
    };
    let context = "[[source.kubernetes]]\ncontext = \"typo\"";
    let proxy = mock.url.replace("http://", &format!("ftp://user:{SECRET}@"));
    for (setup, cause) in [
        (with_flag(), "found no KUBECONFIG"),
        (with_flag().env("KUBECONFIG", "absent.yaml"), "absent.yaml"),
        (in_file(format!("kind: Config\nusers: {SECRET}\n")), "not valid at line 2"),
        (in_file(plugin(String::new())).config(context), "typo"),
        (in_file(plugin(String::new())).env("HTTPS_PROXY", proxy), "unsupported kind"),
        (in_file(plugin(format!("echo {SECRET}; exit 3"))), "plugin failed (exit status: 3)"),
        (in_file(plugin(format!("echo {SECRET}"))), "plugin gave no credential"),
    ] {
        let daemon = setup.start();
        assert_contains(&expect_failure(&daemon, SOURCE), cause);
        assert!(!daemon.log().contains(SECRET));
    }
}

#[test]
#[ignore = "needs root, for a mount namespace with a service account"]
fn in_a_pod_the_flag_is_enough() {
    let authority = Authority::new();
    let server = Server::<Cluster>::up(Mock::tls(&authority, None));
    *server.token.lock() = Some("projected".into());
    let setup = with_flag()
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", server.mock.url.rsplit_once(':').unwrap().1);
    setup.write("ca.crt", authority.pem());
    setup.write("token", "projected");
    setup.write("namespace", "monitoring");

    let script = "mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io && \
                  ln -s \"$PWD\" /var/run/secrets/kubernetes.io/serviceaccount && exec \"$@\"";
    let (plain, mut command) = (setup.command(), Command::new("unshare"));
    command.args(["--mount", "sh", "-c", script, "sh"]).arg(plain.get_program());
    command.args(plain.get_args()).current_dir(setup.folder()).env_clear();
    command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let daemon = setup.try_start_with(command).unwrap();
    wait_for_some(&daemon, SOURCE, "source_up");
    server.scheduler.preempt(1);
    expect_victims(&daemon, &[1]);
}
