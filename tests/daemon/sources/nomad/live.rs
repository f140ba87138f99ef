//! A real Nomad with ACLs and mutual TLS, in a network namespace that has only loopback.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use reqwest::blocking::Client;
use reqwest::{Certificate, Identity, Method};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sources::conformance::{SECRET, expect_failure};
use crate::sources::rig::{about, wait_for_some};
use crate::sources::truth::{MIB, assert_sums};
use crate::support::pki::Authority;
use crate::support::{Process, Response, Setup, assert_contains, client, wait_for, wait_until};

const URL: &str = "https://127.0.0.1:4646";
const ROOT_TOKEN: &str = "2b778dd9-f5f1-6f29-b4b4-9a5fa948757a";
const INSIDE: &str = "SCHED_EXPORTER_TEST_IS_ISOLATED";

/// Runs the calling test again in namespaces of its own, unless this is that run.
fn is_isolated() -> bool {
    if std::env::var_os(INSIDE).is_some() {
        assert!(std::fs::read_to_string("/proc/net/route").unwrap().lines().count() <= 1);
        return true;
    }
    let run = Command::new("unshare")
        .args(["--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["sh", "-c", "ip link set lo up && \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    assert_contains(&String::from_utf8_lossy(&[run.stdout, run.stderr].concat()), " 1 passed");
    false
}

struct Agent {
    _process: Process,
    client: Client,
}

impl Agent {
    /// A server and a client of 4,000 MHz in one, which looks for nothing outside itself.
    fn start(setup: &Setup) -> Agent {
        let authority = Authority::new();
        let (own, reader) = (authority.issue(), authority.issue());
        setup.write("reader.pem", &reader.certificate);
        setup.write("reader.key", &reader.key);
        let probes = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault";
        let config = json!({
            "data_dir": setup.folder().join("nomad"), "bind_addr": "127.0.0.1", "disable_update_check": true,
            "advertise": {"http": "127.0.0.1", "rpc": "127.0.0.1", "serf": "127.0.0.1"},
            "consul": {"auto_advertise": false, "server_auto_join": false, "client_auto_join": false},
            "acl": {"enabled": true},
            "tls": {
                "http": true, "verify_https_client": true, "ca_file": setup.write("ca.pem", authority.pem()),
                "cert_file": setup.write("agent.pem", own.certificate), "key_file": setup.write("agent.key", own.key),
            },
            "server": {"enabled": true, "bootstrap_expect": 1, "heartbeat_grace": "60s"},
            "client": {
                "enabled": true, "network_interface": "lo", "cpu_total_compute": 4000, "memory_total_mb": 4096,
                "gc_disk_usage_threshold": 100,
                "options": {"fingerprint.denylist": probes, "driver.allowlist": "raw_exec"},
            },
            "plugin": {"raw_exec": {"config": {"enabled": true}}},
        });
        let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
        let prefix = std::env::var_os("PEER_PREFIX")
            .map_or(home.join(".cache/sched-peers/nomad"), PathBuf::from);
        let process = Command::new(prefix.join("bin/nomad"))
            .args(["agent", "-config"])
            .arg(setup.write("nomad.json", config.to_string()))
            .env("CHECKPOINT_DISABLE", "1")
            .stdout(Stdio::null())
            .spawn();
        let process = Process(process.expect("Nomad must be installed; see .ci/run"));
        let client = client()
            .tls_certs_only([Certificate::from_pem(authority.pem().as_bytes()).unwrap()])
            .identity(Identity::from_pem((reader.certificate + &reader.key).as_bytes()).unwrap())
            .build()
            .unwrap();
        wait_until("Nomad to take its first token", || {
            let request = client.post(format!("{URL}/v1/acl/bootstrap"));
            let reply = request.json(&json!({"BootstrapSecret": ROOT_TOKEN})).send();
            reply.is_ok_and(|reply| reply.status() == 200)
        });
        let agent = Agent { _process: process, client };
        let preemption = json!({"PreemptionConfig": {"BatchSchedulerEnabled": true}});
        agent.call(Method::POST, "operator/scheduler/configuration", preemption);
        wait_until("the node", || agent.get("nodes")[0]["Status"] == "ready");
        agent
    }

    #[track_caller]
    fn call(&self, method: Method, path: &str, body: Value) -> Value {
        let request = self.client.request(method, format!("{URL}/v1/{path}")).json(&body);
        let reply = Response::of(request.bearer_auth(ROOT_TOKEN)).expect(200);
        serde_json::from_str(&reply.text).unwrap_or_default()
    }

    fn get(&self, path: &str) -> Value {
        self.call(Method::GET, path, Value::Null)
    }

    /// A token that may read the jobs of this namespace, and nothing else.
    fn token(&self, policy: &str, namespace: &str) -> Value {
        let rules = format!("namespace {namespace:?} {{ capabilities = [\"read-job\"] }}");
        self.call(
            Method::POST,
            &format!("acl/policy/{policy}"),
            json!({"Name": policy, "Rules": rules}),
        );
        self.call(Method::POST, "acl/token", json!({"Type": "client", "Policies": [policy]}))
    }

    fn submit(&self, namespace: &str, id: &str, priority: u32, tasks: &[Value]) {
        let job = json!({
            "ID": id, "Namespace": namespace, "Type": "batch", "Priority": priority,
            "TaskGroups": [{"Name": "main", "Tasks": tasks}],
        });
        self.call(Method::POST, &format!("jobs?namespace={namespace}"), json!({"Job": job}));
    }

    /// Submits a job, and returns when its allocation was made, in nanoseconds.
    fn place(&self, namespace: &str, id: &str, priority: u32, tasks: &[Value]) -> u64 {
        self.submit(namespace, id, priority, tasks);
        let path = format!("job/{id}/allocations?namespace={namespace}");
        wait_for(id, || self.get(&path)[0]["CreateTime"].as_u64())
    }
}

fn task(name: &str, mhz: u32, mebibytes: u32, lifecycle: Value) -> Value {
    json!({
        "Name": name, "Driver": "raw_exec", "Config": {"command": "/bin/sleep", "args": ["300"]},
        "Env": {"KEY": SECRET}, "Resources": {"CPU": mhz, "MemoryMB": mebibytes},
        "Lifecycle": lifecycle, "LogConfig": {"Disabled": true},
    })
}

#[test]
#[ignore = "runs a real Nomad, as root"]
fn acl_refusals_lifecycle_tasks_devices_and_a_later_namespace() {
    if !is_isolated() {
        return;
    }
    let setup = Setup::new()
        .config(&format!(
            "[[source.nomad]]\nurl = '{URL}'\ntoken-file = 'token'\n\
             tls-ca-file = 'ca.pem'\ntls-cert-file = 'reader.pem'\ntls-key-file = 'reader.key'"
        ))
        .flag("--log.level", "debug");
    let nomad = Agent::start(&setup);
    let hand_over = |token: &Value| setup.write("token", token["SecretID"].as_str().unwrap());

    nomad.call(Method::POST, "namespace", json!({"Name": "research"}));
    hand_over(&nomad.token("narrow", "default"));
    let daemon = setup.start();
    assert_contains(&expect_failure(&daemon, "nomad"), "read-job");
    let token = nomad.token("wide", "*");
    hand_over(&token);
    wait_for_some(&daemon, "nomad", "source_up");

    // It fits on the node only because its phases do not add up.
    let phases = [
        task("init", 3000, 128, json!({"Hook": "prestart"})),
        task("proxy", 200, 100, json!({"Hook": "prestart", "Sidecar": true})),
        task("work", 1000, 512, Value::Null),
        task("clean", 100, 1024, json!({"Hook": "poststop"})),
    ];
    let placed = nomad.place("default", "phased", 10, &phases);
    daemon.wait_for_sum("sched_placement_attempts_total", 1.0);

    // All this happens before the exporter can hear of the namespace.
    daemon.signal(Signal::STOP);
    nomad.call(Method::POST, "namespace", json!({"Name": "later"}));
    let preempted = nomad.place("later", "urgent", 90, &[task("work", 1000, 64, Value::Null)]);
    daemon.signal(Signal::CONT);
    daemon.wait_for_sum(r#"sched_preemptor_tasks_total{tenant="later",job_name="urgent"}"#, 1.0);

    let revoke = format!("acl/token/{}", token["AccessorID"].as_str().unwrap());
    nomad.call(Method::DELETE, &revoke, Value::Null);
    let mut trainer = task("work", 100, 64, Value::Null);
    trainer["Resources"]["Devices"] = json!([{"Name": "gpu", "Count": 1}]);
    nomad.submit("later", "trainer", 50, &[trainer]);
    hand_over(&nomad.token("wide", "*"));
    daemon
        .wait_for_sum(r#"sched_vetoes_total{job_name="trainer",kind="constraint_mismatch"}"#, 1.0);

    let (scrape, seconds) = (daemon.scrape(), (preempted - placed) as f64 / 1e9);
    let held = [("cpu_mhz", 3200.0), ("memory_bytes", 1024.0 * MIB), ("disk_bytes", 300.0 * MIB)];
    let lost = held.map(|(name, amount)| (format!("phased/{name}"), amount * seconds));
    assert_sums(&scrape, "sched_preempted_resource_seconds_total", &["job_name", "resource"], lost);
    let placements = [("phased", 1.0), ("urgent", 1.0)];
    let assigned = r#"sched_placement_attempts_total{outcome="assigned"}"#;
    assert_sums(&scrape, assigned, &["job_name"], placements);
    assert_eq!(scrape.one(&about("nomad", "source_gaps_total")), 0.0);
    assert!(!daemon.log().contains(SECRET) && !daemon.log().contains("cannot list"));

    // The list of blocked evaluations needs no further right, and agrees with the stream.
    let daemon = daemon.crash_and_restart();
    wait_for_some(&daemon, "nomad", "source_up");
    assert_eq!(daemon.scrape().one(&about("nomad", "source_shortfall")), 0.0);
    let waiting = [("phased", 1.0), ("trainer", 1.0)];
    assert_sums(&daemon.scrape(), "sched_pending_tasks", &["job_name"], waiting);
}
