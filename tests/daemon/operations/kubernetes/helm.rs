//! Releases of the chart, on a real API server.

use serde_json::{Value, json};

use super::{
    assert_guarded, get, install_the_first_release, pod, printed, run, secret, text, tokens,
};
use crate::operations::{read, values};
use crate::support::api_server::ApiServer;
use crate::support::events::{VALIDATIONS, validation};
use crate::support::pki::Authority;
use crate::support::prometheus::Version;
use crate::support::{Daemon, Response, Scrape, assert_contains, client, repo, wait_until};

const NAME: &str = "east-sched-exporter";
const KINDS: &str = "statefulsets,services,serviceaccounts,configmaps,secrets,clusterroles,\
    clusterrolebindings,servicemonitors,prometheusrules";

const CONFIG: &str = r#"
[[source.kubernetes]]
tenant-label = "team"

[[rewrite]]
pattern = '-\d{8}$'
replacement = '{{ é }}'

[[token]]
file = "hpc.token"
scheduler = "hpc"
"#;

#[track_caller]
fn helm(cluster: &ApiServer, arguments: &str) -> String {
    let mut helm = cluster.command("helm");
    helm.env("HOME", cluster.setup.folder());
    helm.args(["--kubeconfig=admin", "--namespace=sched-exporter"]).args(arguments.split(' '));
    printed(helm.output().unwrap())
}

/// Packs the chart as one would to publish it, and returns the archive's name.
fn package(cluster: &ApiServer) -> &'static str {
    let mut helm = cluster.command("helm");
    run(helm.arg("package").arg(repo("config/helm")));
    concat!("sched-exporter-", env!("CARGO_PKG_VERSION"), ".tgz")
}

/// Stand-ins for the definitions of the Prometheus Operator and of Kueue, with no schemas.
fn define_custom_resources(cluster: &ApiServer) {
    for (kind, group, version) in [
        ("ServiceMonitor", "monitoring.coreos.com", "v1"),
        ("PrometheusRule", "monitoring.coreos.com", "v1"),
        ("Workload", "kueue.x-k8s.io", "v1beta2"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"plural": plural, "kind": kind},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        run(cluster
            .kubectl("create -f")
            .arg(cluster.setup.write("crd.json", definition.to_string())));
    }
    run(&mut cluster.kubectl("wait --for=condition=Established crd --all"));
}

/// Finds the Service and scrapes its pod as the ServiceMonitor says.
fn scrape_as_the_operator(cluster: &ApiServer, daemon: &Daemon) -> Scrape {
    let monitor = get(cluster, &format!("servicemonitor {NAME}"))["spec"].take();
    let (key, value) =
        monitor["selector"]["matchLabels"].as_object().unwrap().iter().next().unwrap();
    let service = get(cluster, &format!("services -l {key}={}", text(value)))["items"][0].take();
    assert_eq!(service["metadata"]["labels"][text(&monitor["jobLabel"])], "sched-exporter");
    let endpoint = &monitor["endpoints"][0];
    assert_eq!(endpoint["port"], service["spec"]["ports"][0]["name"]);

    let key = |of: &Value| secret(cluster, text(&of["name"]), text(&of["key"])).unwrap();
    let authority = endpoint.pointer("/tlsConfig/ca/secret").map(key);
    let authority = authority.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap());
    let url =
        format!("{}://{}/metrics", endpoint["scheme"].as_str().unwrap_or("http"), daemon.address());
    let request = client().tls_certs_only(authority).build().unwrap().get(url);
    let request = request.bearer_auth(key(&endpoint["authorization"]["credentials"]));
    Scrape::parse(&Response::of(request).expect(200).text)
}

/// The API server counts the requests that it refuses, whatever the source has asked for.
fn assert_the_role_suffices(cluster: &ApiServer, daemon: &Daemon) {
    daemon.wait_for_log("the source is being read");
    let metrics = || run(&mut cluster.kubectl("get --raw /metrics"));
    let watch = regex::Regex::new(r#"longrunning_requests\{.*"workloads".*"WATCH""#).unwrap();
    wait_until("a watch of Workloads", || watch.is_match(&metrics()));
    let has_refused = || metrics().contains(r#"authorization_attempts_total{result="no-opinion"}"#);
    assert!(!has_refused());
    let refused = cluster.kubectl("get secrets --kubeconfig=exporter").output().unwrap();
    assert!(!refused.status.success() && has_refused());
}

fn assert_the_rules_and_the_dashboard_are_the_shipped_ones(cluster: &ApiServer) {
    let dashboard = get(cluster, "configmaps -l grafana_dashboard=1");
    let dashboard = text(&dashboard["items"][0]["data"]["sched-exporter.json"]);
    assert_eq!(dashboard, read("config/grafana/dashboard.json"));

    let spec = get(cluster, &format!("prometheusrule {NAME}"))["spec"].take();
    let groups = spec["groups"].as_array().unwrap().iter();
    let rules = Vec::from_iter(groups.flat_map(|group| group["rules"].as_array().unwrap()));
    for (file, key) in [("recording-rules", "record"), ("alerts", "alert")] {
        let names = Vec::from_iter(rules.iter().filter_map(|rule| rule[key].as_str()));
        assert_eq!(names, values(&format!("config/prometheus/{file}.yml"), &format!("- {key}: ")));
    }
    let file = cluster.setup.write("rules.yml", spec.to_string());
    run(Version::Three.program("promtool").args(["check", "rules"]).arg(file));
}

#[test]
#[ignore = "needs root, etcd, kube-apiserver, kubectl, helm and promtool"]
fn a_release_is_guarded_from_its_install_and_keeps_its_tokens_through_upgrade_and_uninstall() {
    let cluster = ApiServer::start();
    run(cluster.kubectl("apply -f").arg(repo("config/kubernetes/namespace.yaml")));
    define_custom_resources(&cluster);
    let chart = package(&cluster);
    cluster.inside(|| {
        helm(&cluster, &format!("install east {chart}"));
        let first = tokens(&cluster, NAME);
        assert!(first.iter().all(|token| token.len() >= 32));
        let daemon = pod::start(&cluster, NAME).unwrap();
        assert_guarded(&daemon, &first);
        daemon.stop();

        run(&mut cluster.kubectl("create secret generic senders --from-literal=hpc.token=for-hpc"));
        let on = json!({"enabled": true});
        let chosen = json!({
            "config": CONFIG, "secretFiles": ["senders"], "persistence": {"size": "20Gi"},
            "serviceMonitor": on, "prometheusRule": on, "dashboard": on,
        });
        cluster.setup.write("values.json", chosen.to_string());
        let notes = helm(&cluster, &format!("upgrade east {chart} -f values.json"));
        assert_contains(&notes, &format!("patch pvc store-{NAME}-0"));
        let daemon = pod::start(&cluster, NAME).unwrap();
        assert_guarded(&daemon, &first);
        daemon.post_with(&[("Authorization", "Bearer for-hpc")], validation("etl-20260301").to_string()).expect(200);
        let scrape = scrape_as_the_operator(&cluster, &daemon);
        let names = scrape.sum_by(VALIDATIONS, &["scheduler", "job_name"]);
        assert_eq!(names["hpc/etl{{ é }}"], 1.0);
        assert_the_role_suffices(&cluster, &daemon);
        assert_the_rules_and_the_dashboard_are_the_shipped_ones(&cluster);
        daemon.stop();

        helm(&cluster, "uninstall east");
        let left = run(&mut cluster.kubectl(&format!("get {KINDS} -o name")));
        let left = Vec::from_iter(left.lines().filter(|object| object.contains("east")));
        assert_eq!(left, [format!("secret/{NAME}")]);

        let authority = Authority::new();
        let identity = authority.issue();
        let files = json!({"ca.crt": authority.pem(), "tls.crt": identity.certificate, "tls.key": identity.key});
        let tls = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": files});
        run(cluster.kubectl("create -f").arg(cluster.setup.write("tls.json", tls.to_string())));
        helm(&cluster, &format!("install east {chart} -f values.json --set=tls.existingSecret=tls"));
        assert_eq!(tokens(&cluster, NAME), first);
        let daemon = pod::start(&cluster, NAME).unwrap();
        assert_eq!(scrape_as_the_operator(&cluster, &daemon).of_schedulers(), scrape.of_schedulers());

        helm(&cluster, &format!("install west {chart} --set=kubernetes.enabled=false"));
        assert!(tokens(&cluster, "west-sched-exporter").iter().all(|token| !first.contains(token)));
    });
}

#[test]
#[ignore = "needs root, etcd, kube-apiserver, kubectl and helm"]
fn a_release_takes_over_the_first_plain_manifests_with_their_token() {
    let (cluster, name) = (ApiServer::start(), "sched-exporter");
    install_the_first_release(&cluster);
    run(&mut cluster
        .kubectl("create secret generic sched-exporter --from-literal=ingest-token=mine"));
    let before = get(&cluster, "statefulset sched-exporter");

    let chart = package(&cluster);
    helm(&cluster, &format!("install {name} {chart} --take-ownership --force-conflicts"));
    let after = get(&cluster, "statefulset sched-exporter");
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    let tokens = tokens(&cluster, name);
    assert_eq!(tokens[0], "mine");
    cluster.inside(|| assert_guarded(&pod::start(&cluster, name).unwrap(), &tokens));
}
