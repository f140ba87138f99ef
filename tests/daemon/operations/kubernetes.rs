//! The manifests, against a real API server in a network namespace with nothing but loopback.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{kubeconfig, run};
use crate::support::pki::Authority;
use crate::support::{Process, Setup, assert_contains, repo, wait_until};

const API_SERVER_FLAGS: &str = "--etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \
    --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --authorization-mode=RBAC \
    --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv \
    --service-cluster-ip-range=10.96.0.0/24 --service-account-issuer=https://127.0.0.1 \
    --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key";

fn installed(name: &str) -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cache/sched-peers/kubernetes");
    std::env::var_os("PEER_PREFIX").map_or_else(default, PathBuf::from).join("bin").join(name)
}

struct Cluster {
    servers: Vec<Process>,
    /// It keeps the namespace until its input closes.
    namespace: Process,
    setup: Setup,
}

impl Cluster {
    fn start() -> Cluster {
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "sh", "-c", "ip link set lo up && echo && exec cat"]);
        let mut namespace =
            Process(unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        namespace.0.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("no network namespace");

        let mut cluster = Cluster { servers: Vec::new(), namespace, setup: Setup::new() };
        let authority = Authority::new();
        let identity = authority.issue();
        cluster.setup.write("ca.crt", authority.pem());
        cluster.setup.write("tls.crt", identity.certificate);
        cluster.setup.write("tls.key", identity.key);
        cluster.setup.write("tokens.csv", "admin-token,admin,admin,system:masters\n");
        cluster.write_kubeconfig("admin", "admin-token");
        let log = File::create(cluster.setup.folder().join("log")).unwrap();
        for (name, flags) in [("etcd", "--data-dir=etcd"), ("kube-apiserver", API_SERVER_FLAGS)] {
            let mut server = cluster.command(installed(name));
            server.args(flags.split(' ')).stderr(log.try_clone().unwrap());
            cluster.servers.push(Process(server.spawn().unwrap()));
        }
        wait_until("the API server", || {
            let has_ended = |server: &mut Process| server.0.try_wait().unwrap().is_some();
            let log = || std::fs::read_to_string(cluster.setup.folder().join("log")).unwrap();
            assert!(!cluster.servers.iter_mut().any(has_ended), "{}", log());
            cluster.kubectl("get --raw /readyz").output().unwrap().status.success()
        });
        cluster
    }

    fn write_kubeconfig(&self, name: &str, token: &str) {
        let server = json!({"server": "https://127.0.0.1:6443", "certificate-authority": "ca.crt"});
        self.setup.write(name, kubeconfig(server, token));
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(["--net", "--target", &self.namespace.0.id().to_string()]).arg(program);
        command.current_dir(self.setup.folder());
        command
    }

    fn kubectl(&self, arguments: &str) -> Command {
        let mut command = self.command(installed("kubectl"));
        command.args(["--kubeconfig=admin", "--cache-dir=cache", "--namespace=sched-exporter"]);
        command.arg("--warnings-as-errors").args(arguments.split(' '));
        command
    }
}

#[test]
#[ignore = "needs root, etcd, kube-apiserver and kubectl"]
fn the_api_server_accepts_the_manifests_and_their_account_can_watch() {
    let cluster = Cluster::start();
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
