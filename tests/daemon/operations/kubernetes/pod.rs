//! Plays the StatefulSet's controller and the kubelet, since no container can run here.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{get, run, secret, text};
use crate::support::Daemon;
use crate::support::api_server::ApiServer;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Runs the binary as the set's pod would: with its account, arguments, variables and files.
/// Like the kubelet, it refuses if a Secret lacks a key. Call it inside the cluster's network.
pub fn start(cluster: &ApiServer, name: &str) -> Result<Daemon, String> {
    let set = get(cluster, &format!("statefulset {name}"));
    assert_admitted(cluster, &set);
    let spec = &set["spec"]["template"]["spec"];
    let container = &spec["containers"][0];
    let mut setup = cluster.setup.clone().env("KUBECONFIG", "exporter");

    let token = run(cluster.kubectl("create token").arg(text(&spec["serviceAccountName"])));
    cluster.write_kubeconfig("exporter", token.trim());
    for variable in items(&container["env"]) {
        let source = &variable["valueFrom"]["secretKeyRef"];
        match secret(cluster, text(&source["name"]), text(&source["key"])) {
            Some(value) => setup = setup.env(text(&variable["name"]), value),
            None if source["optional"] == true => {}
            None => return Err(format!("the Secret has no {}", text(&source["key"]))),
        }
    }
    for volume in items(&spec["volumes"]) {
        let mount = items(&container["volumeMounts"]).find(|it| it["name"] == volume["name"]);
        let folder = format!(".{}", text(&mount.unwrap()["mountPath"]));
        std::fs::create_dir_all(setup.folder().join(&folder)).unwrap();
        for (name, content) in
            items(&volume["projected"]["sources"]).flat_map(|it| files(cluster, it))
        {
            setup.write(&format!("{folder}/{name}"), content);
        }
    }
    // The working folder stands for the container's root.
    let arguments = items(&container["args"]).map(|argument| text(argument).replace("=/", "=./"));
    arguments.fold(setup, |setup, argument| setup.switch(&argument)).try_start()
}

/// The namespace's security standard judges the pod, which is not stored.
fn assert_admitted(cluster: &ApiServer, set: &Value) {
    let mut pod = set["spec"]["template"].clone();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) =
        ("v1".into(), "Pod".into(), "first".into());
    let claim = &set["spec"]["volumeClaimTemplates"][0]["metadata"]["name"];
    let store = json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
    pod["spec"]["volumes"] = items(&pod["spec"]["volumes"]).cloned().chain([store]).collect();
    let file = cluster.setup.write("pod.json", pod.to_string());
    run(cluster.kubectl("create --dry-run=server -f").arg(file));
}

/// The files that a Secret or a ConfigMap puts in a volume.
fn files(cluster: &ApiServer, source: &Value) -> Vec<(String, Vec<u8>)> {
    let (kind, reference) = source.as_object().unwrap().iter().next().unwrap();
    let object = get(cluster, &format!("{kind} {}", text(&reference["name"])));
    let content = |value| match kind.as_str() {
        "secret" => BASE64_STANDARD.decode(text(value)).unwrap(),
        _ => text(value).into(),
    };
    let data = object["data"].as_object().unwrap();
    data.iter().map(|(name, value)| (name.clone(), content(value))).collect()
}
