//! The manifests, against a real API server.

use serde_json::{Value, json};

use super::run;
use crate::support::api_server::ApiServer;
use crate::support::{assert_contains, repo};

#[test]
#[ignore = "needs root, etcd, kube-apiserver and kubectl"]
fn the_api_server_accepts_the_manifests_and_their_account_can_watch() {
    let cluster = ApiServer::start();
    run(cluster.kubectl("apply --validate=strict -k").arg(repo("config/kubernetes")));

    // No controller runs, so the pod is made here. The namespace's security standard judges it.
    let set: Value = run(&mut cluster.kubectl("get sts sched-exporter -o json")).parse().unwrap();
    let mut spec = set["spec"]["template"]["spec"].clone();
    let claim = &set["spec"]["volumeClaimTemplates"][0]["metadata"]["name"];
    spec["volumes"] = json!([{"name": claim, "persistentVolumeClaim": {"claimName": claim}}]);
    let metadata =
        json!({"name": "first", "labels": set["spec"]["template"]["metadata"]["labels"]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    run(cluster.kubectl("create -f").arg(cluster.setup.write("pod.json", pod.to_string())));

    let account = spec["serviceAccountName"].as_str().unwrap();
    let token = run(&mut cluster.kubectl(&format!("create token {account}")));
    cluster.write_kubeconfig("exporter", token.trim());
    let refused = cluster.kubectl("get secrets --kubeconfig=exporter").output().unwrap();
    assert_contains(&String::from_utf8_lossy(&refused.stderr), "forbidden");

    let arguments = spec["containers"][0]["args"].as_array().unwrap();
    let mut exporter = cluster.command(env!("CARGO_BIN_EXE_sched-exporter"));
    exporter.env("KUBECONFIG", "exporter").args(arguments.iter().filter_map(Value::as_str));
    cluster.setup.try_start_with(exporter).unwrap().wait_for_log("the source is being read");
}
