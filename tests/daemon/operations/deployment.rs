//! The Dockerfile, the Compose file and the systemd unit, as far as they go without their engines.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{read, run, text, values};
use crate::support::pki::Authority;
use crate::support::prometheus::{Prometheus, Version};
use crate::support::{Daemon, Setup, assert_contains, program, repo, wait_for};

#[test]
fn the_files_keep_up_with_the_program() {
    let help = run(program().arg("--help"));
    let setting = regex::Regex::new(r"SCHED_EXPORTER_[A-Z_]+|--[a-z]+\.[a-z-]+").unwrap();
    for path in [
        "Dockerfile",
        "config/compose/compose.yaml",
        "config/helm/templates/statefulset.yaml",
        "config/systemd/sched-exporter.service",
        "docs/deployment.md",
    ] {
        // The page also has a flag of Prometheus's.
        let text = read(path).replace("--storage.tsdb.path", "");
        setting.find_iter(&text).for_each(|name| assert_contains(&help, name.as_str()));
    }
    assert_contains(&read("Dockerfile"), concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION")));
    for (path, key) in [
        ("Dockerfile", "# docker build -t sched-exporter:"),
        ("config/helm/Chart.yaml", "version: "),
        ("config/helm/Chart.yaml", "appVersion: "),
        ("config/kubernetes/kustomization.yaml", "newTag: "),
    ] {
        assert_eq!(
            values(path, key)[0].trim_end_matches(" ."),
            env!("CARGO_PKG_VERSION"),
            "{path}"
        );
    }
}

#[test]
#[ignore = "needs curl"]
fn the_images_health_check_passes_with_and_without_tls() {
    let dockerfile = read("Dockerfile");
    let script = dockerfile.split_once("    CMD ").unwrap().1.split_once("\nENTRYPOINT").unwrap().0;
    let check = |address: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).env("SCHED_EXPORTER_WEB_LISTEN_ADDRESS", address);
        shell.output().unwrap().status.code()
    };
    assert_eq!(check(Daemon::start().address()), Some(0));

    let (setup, identity) = (Setup::new(), Authority::new().issue());
    let (cert, key) = (setup.write("crt", identity.certificate), setup.write("key", identity.key));
    let setup = setup.flag("--web.tls-cert-file", cert.display());
    assert_eq!(check(setup.flag("--web.tls-key-file", key.display()).start().address()), Some(0));

    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    assert_eq!(check(&deaf.local_addr().unwrap().to_string()), Some(1));
}

const COMPOSE_VARIABLES: [(&str, &str); 3] = [
    ("SCHED_EXPORTER_INGEST_TOKEN", "for-posts"),
    ("SCHED_EXPORTER_READ_TOKEN", "for-reads"),
    ("GRAFANA_PASSWORD", "for-grafana"),
];

fn compose_project() -> Value {
    let mut compose = Command::new("docker-compose");
    compose.current_dir(repo("config/compose")).args(["config", "--format", "json"]);
    run(compose.envs(COMPOSE_VARIABLES)).parse().unwrap()
}

#[test]
#[ignore = "needs docker-compose on PATH, and Prometheus"]
fn in_compose_only_prometheus_and_those_with_the_token_can_read() {
    let project = compose_project();
    let variables = project["services"]["exporter"]["environment"].as_object().unwrap();
    let setup =
        variables.iter().fold(Setup::new(), |setup, (name, value)| setup.env(name, text(value)));
    let daemon = setup.start();
    daemon.get("/api/v1/jobs").expect(401);

    let secret = &project["services"]["prometheus"]["secrets"][0];
    let variable = &project["secrets"][text(&secret["source"])]["environment"];
    let token = COMPOSE_VARIABLES.iter().find(|(name, _)| name == variable).unwrap().1;
    let config = read("config/compose/prometheus.yml")
        .replace(text(&secret["target"]), setup.write("secret", token).to_str().unwrap())
        .replace("exporter:10477", daemon.address())
        .replace("15s", "1s");
    let prometheus = Prometheus::start(Version::Three, &config);
    assert_eq!(wait_for("a scrape", || prometheus.value("up")), 1.0);
}

#[test]
#[ignore = "needs docker-compose on PATH"]
fn compose_accepts_its_file_and_all_that_it_mounts_exists() {
    let project = compose_project();
    let context = project["services"]["exporter"]["build"]["context"].as_str().unwrap();
    assert!(Path::new(context).join("Dockerfile").exists());
    for (name, service) in project["services"].as_object().unwrap() {
        assert_eq!(service["ports"][0]["host_ip"], "127.0.0.1", "{name}");
        for volume in service["volumes"].as_array().unwrap() {
            let source = Path::new(volume["source"].as_str().unwrap());
            assert!(volume["type"] == "volume" || source.exists(), "{volume}");
        }
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_has_no_complaint_about_the_unit() {
    // It checks that the program exists.
    let unit = read("config/systemd/sched-exporter.service")
        .replace("/usr/local/bin/sched-exporter", env!("CARGO_BIN_EXE_sched-exporter"));
    let setup = Setup::new();
    let unit = setup.write("sched-exporter.service", unit);
    let said = run(Command::new("systemd-analyze").arg("verify").arg(unit));
    assert!(!said.contains("sched-exporter"), "{said}");
}
