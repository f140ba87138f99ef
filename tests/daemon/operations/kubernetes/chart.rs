//! What the chart renders, with no cluster.

use std::collections::BTreeMap;
use std::process::{Command, Output};

use super::printed;
use crate::operations::read;
use crate::support::{assert_contains, assert_current, repo};

fn render(release: &str, arguments: &[&str]) -> Output {
    let mut helm = Command::new("helm");
    helm.args(["template", "--namespace=sched-exporter", release]).arg(repo("config/helm"));
    helm.args(arguments).output().unwrap()
}

#[test]
#[ignore = "needs helm on PATH"]
fn the_plain_manifests_are_current() {
    // The size is that of the first release, or `kubectl apply` could not upgrade from it.
    let values = "--set=tokens.existingSecret=sched-exporter,serviceMonitor.enabled=true,persistence.size=2Gi";
    let rendered = printed(render("sched-exporter", &[values]));
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for document in rendered.split("---\n# Source: sched-exporter/templates/").skip(1) {
        let (name, object) = document.split_once('\n').unwrap();
        files.entry(name).or_default().push(object.trim());
    }
    for (name, objects) in files {
        let header =
            "# Made from config/helm by `UPDATE=1 cargo test manifests_are_current -- --ignored`.";
        let generated = format!("{header}\n{}\n", objects.join("\n---\n"));
        assert_current(&format!("config/kubernetes/{name}"), &generated);
        assert_contains(&read("config/kubernetes/kustomization.yaml"), &format!("- {name}\n"));
    }
}

#[test]
#[ignore = "needs helm on PATH"]
fn it_passes_the_linter() {
    printed(
        Command::new("helm").args(["lint", "--strict"]).arg(repo("config/helm")).output().unwrap(),
    );
}

#[test]
#[ignore = "needs helm on PATH"]
fn bad_values_are_refused_with_their_cause() {
    for (values, cause) in [
        ("replicas=2", "replicas"),
        ("serviceMonitor.enable=true", "enable"),
        ("persistence.size=10GB", "size"),
        ("config.limits.max-series=5", "config"),
        ("serviceMonitor.enabled=true,serviceMonitor.interval=90s", "new-series-hold"),
        (
            "serviceMonitor.enabled=true,serviceMonitor.interval=2m,config=#new-series-hold",
            "new-series-hold",
        ),
        ("prometheusRule.enabled=true,prometheusRule.disabledAlerts={Nope}", "no alert Nope"),
        (&format!("fullnameOverride={}", "a".repeat(53)), "over 52 characters"),
    ] {
        let output = render("east", &["--set", values]);
        let said = String::from_utf8(output.stderr).unwrap();
        assert_contains(said.split_once("Error: ").expect(values).1, cause);
    }
}

#[test]
#[ignore = "needs helm on PATH"]
fn what_is_turned_off_is_left_out() {
    let all = "--set=prometheusRule.enabled=true";
    let less = "--set=kubernetes.enabled=false,tokens.existingSecret=mine,prometheusRule.disabledAlerts={SchedSourceGap}";
    let (all, less) = (printed(render("east", &[all])), printed(render("east", &[all, less])));
    for part in [
        "kind: ClusterRole",
        "- --source.kubernetes",
        "automountServiceAccountToken: true",
        "kind: Secret",
        "alert: SchedSourceGap",
    ] {
        assert!(all.contains(part) && !less.contains(part), "{part}");
    }
    assert_eq!(less.matches("alert: ").count(), all.matches("alert: ").count() - 1);
    assert_eq!(less.matches(r#"secretKeyRef: {name: "mine""#).count(), 2);
}
