//! Workloads, claims and resizes in a real API server. The test plays Kueue, the scheduler and the
//! kubelet, and the exporter has the shipped role.

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use super::cost::{claim, devices};
use super::truth::assert_no_canary;
use super::{LOST_CPU, VICTIMS, health, shortfall, start};
use crate::sources::truth::assert_sums;
use crate::support::api_server::ApiServer;
use crate::support::{Setup, assert_close, client, repo, wait_until};

const PODS: &str = "/api/v1/namespaces/shop/pods";
const CLAIMS: &str = "/apis/resource.k8s.io/v1/namespaces/shop/resourceclaims";
const WORKLOADS: &str = "/apis/kueue.x-k8s.io/v1beta2/namespaces/shop/workloads";
const REFUSED: &str = r#"sched_veto_reasons_total{job_name="urgent",reason="quota"}"#;

struct Admin(Client);

impl Admin {
    fn try_send(&self, method: Method, path: &str, body: Value) -> Result<Value, Value> {
        let kind = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = self.0.request(method, format!("https://127.0.0.1:6443{path}"));
        let request = request.bearer_auth("admin-token").header("Content-Type", kind);
        let response = request.body(body.to_string()).send().unwrap();
        let is_success = response.status().is_success();
        let body = response.json().unwrap_or_default();
        if is_success { Ok(body) } else { Err(body) }
    }

    #[track_caller]
    fn create(&self, path: &str, object: Value) -> Value {
        self.try_send(Method::POST, path, object).unwrap()
    }

    #[track_caller]
    fn patch(&self, path: &str, patch: Value) -> Value {
        self.try_send(Method::PATCH, path, patch).unwrap()
    }

    fn install_kueue(&self) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let annotations = json!({"api-approved.kubernetes.io": "unapproved"});
        self.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            json!({
                "metadata": {"name": "workloads.kueue.x-k8s.io", "annotations": annotations},
                "spec": {
                    "group": "kueue.x-k8s.io", "scope": "Namespaced",
                    "names": {"plural": "workloads", "kind": "Workload"},
                    "versions": [{"name": "v1beta2", "served": true, "storage": true, "schema": schema}],
                },
            }),
        );
        wait_until("the new API", || self.try_send(Method::GET, WORKLOADS, Value::Null).is_ok());
    }
}

fn job(name: &str) -> Value {
    json!([{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": true}])
}

fn container(cores: &str) -> Value {
    let env = json!([{"name": "PASSWORD", "value": "CANARY-env"}]);
    json!({"name": "main", "image": "app", "args": ["CANARY-arg"], "env": env, "resources": {"requests": {"cpu": cores, "memory": "1Gi"}}})
}

fn workload(name: &str, class: &str) -> Value {
    let pods =
        json!({"name": "main", "count": 1, "template": {"spec": {"containers": [container("4")]}}});
    json!({
        "apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload",
        "metadata": {"name": format!("job-{name}"), "ownerReferences": job(name)},
        "spec": {"podSets": [pods], "priorityClassRef": {"name": class}},
    })
}

fn condition(r#type: &str, status: &str, message: &str, at: Timestamp) -> Value {
    let condition =
        json!({"type": r#type, "status": status, "message": message, "lastTransitionTime": at});
    json!({"status": {"conditions": [condition]}})
}

fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap()
}

/// A pod that has run for 1,000 s on 4 cores and 8 claimed GPUs, and is now resized to 8 cores.
fn run_pod(admin: &Admin) -> Timestamp {
    let annotations = json!({"kueue.x-k8s.io/workload": "job-web"});
    let claims = json!([{"name": "gpus", "resourceClaimName": "gpus"}]);
    let pod = json!({
        "metadata": {"name": "web-0", "ownerReferences": job("web"), "annotations": annotations},
        "spec": {"containers": [container("4")], "resourceClaims": claims},
    });
    let uid = admin.create(PODS, pod)["metadata"]["uid"].as_str().unwrap().to_owned();
    let request = json!({"name": "gpus", "exactly": {"deviceClassName": "gpu", "count": 8}});
    admin.create(
        CLAIMS,
        json!({"metadata": {"name": "gpus"}, "spec": {"devices": {"requests": [request]}}}),
    );
    let allocated = claim("gpus", &[&uid], devices("gpu.nvidia.com", "gpu", 8));
    admin.patch(&format!("{CLAIMS}/gpus/status"), json!({"status": allocated["status"]}));
    let binding = json!({"metadata": {"name": "web-0"}, "target": {"name": "node-1"}});
    admin.create(&format!("{PODS}/web-0/binding"), binding);

    let start = now() - SignedDuration::from_secs(1000);
    let granted = json!({
        "name": "main", "image": "app", "imageID": "", "ready": true, "restartCount": 0,
        "state": {"running": {}}, "resources": container("4")["resources"],
    });
    let status = json!({"phase": "Running", "startTime": start, "containerStatuses": [granted]});
    admin.patch(&format!("{PODS}/web-0/status"), json!({"status": status}));
    let mut pod = admin.try_send(Method::GET, &format!("{PODS}/web-0"), Value::Null).unwrap();
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("8");
    admin.try_send(Method::PUT, &format!("{PODS}/web-0/resize"), pod).unwrap();
    start
}

#[test]
#[ignore = "needs root, etcd, kube-apiserver and kubectl"]
fn kueue_is_noticed_once_it_is_installed_and_its_victim_is_costed_through_a_claim_and_a_resize() {
    let server = ApiServer::start();
    let manifests = server.kubectl("apply -k").arg(repo("config/kubernetes")).output().unwrap();
    assert!(manifests.status.success(), "{manifests:?}");
    let token = server.kubectl("create token sched-exporter").output().unwrap().stdout;
    server.write_kubeconfig("exporter", str::from_utf8(&token).unwrap().trim());
    let folder = server.setup.folder();
    let ca =
        reqwest::Certificate::from_pem(&std::fs::read(folder.join("ca.crt")).unwrap()).unwrap();
    let table = format!(
        "[[source.kubernetes]]\nkubeconfig = {:?}\nevent-wait = \"3s\"\ntenant-label = \"team\"",
        folder.join("exporter")
    );

    server.inside(|| {
        let admin = Admin(client().tls_certs_only([ca]).build().unwrap());
        let daemon = start(&Setup::new().flag("--log.level", "debug").config(&table));
        admin.create("/api/v1/namespaces", json!({"metadata": {"name": "shop", "labels": {"team": "sales"}}}));
        admin.create("/api/v1/namespaces/shop/serviceaccounts", json!({"metadata": {"name": "default"}}));
        let started = run_pod(&admin);
        wait_until("the Workloads to be missed", || shortfall(&daemon, "workloads") == 1.0);

        admin.install_kueue();
        wait_until("the Workloads to be read", || shortfall(&daemon, "workloads") == 0.0);
        admin.create(WORKLOADS, workload("web", "low"));
        let urgent = admin.create(WORKLOADS, workload("urgent", "high"));
        let refusal = "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor a";
        admin.patch(&format!("{WORKLOADS}/job-urgent"), condition("QuotaReserved", "False", refusal, now()));
        daemon.wait_for_sum(REFUSED, 1.0);

        let setup = daemon.kill();
        let (uid, evicted) = (urgent["metadata"]["uid"].as_str().unwrap(), now());
        let why = format!("Preempted to accommodate a workload (UID: {uid}) due to reclamation within the cohort");
        admin.patch(&format!("{WORKLOADS}/job-web"), condition("Evicted", "True", &why, evicted));
        admin.try_send(Method::DELETE, &format!("{PODS}/web-0"), json!({"gracePeriodSeconds": 0})).unwrap();
        admin.patch(&format!("{CLAIMS}/gpus/status"), json!({"status": {"allocation": null, "reservedFor": null}}));
        let daemon = start(&setup);
        daemon.wait_for_sum(VICTIMS, 1.0);

        let (scrape, ran) = (daemon.scrape(), evicted.duration_since(started).as_secs_f64());
        let lost = scrape.sum_by("sched_preempted_resource_seconds_total", &["tenant", "job_name", "resource"]);
        assert_eq!(lost["sales/web/gpu"], 8.0 * ran);
        // The server stamps the resize, a moment after the 1,000 s.
        assert_close(scrape.sum(LOST_CPU), 4.0 * 1000.0 + 8.0 * (ran - 1000.0), 40.0);
        let tiers = ["cause", "preemptor_tier", "victim_tier"];
        assert_sums(&scrape, "sched_preemption_cause_tasks_total", &tiers, [("reclaim/high/low", 1.0)]);
        assert_sums(&scrape, "sched_preemptor_tasks_total", &["tenant", "job_name"], [("sales/urgent", 1.0)]);
        assert_eq!(scrape.sum(REFUSED), 1.0);
        for metric in ["source_errors_total", "source_gaps_total", "source_dropped_documents_total"] {
            assert_eq!(health(&daemon, metric), 0.0, "{metric}");
        }
        assert_no_canary(&daemon);
    });
}
