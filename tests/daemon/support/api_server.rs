//! A real Kubernetes API server, in a network namespace with nothing but loopback.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::thread::move_into_link_name_space;
use serde_json::json;

use super::pki::Authority;
use super::{Process, Setup, wait_until};

const API_SERVER_FLAGS: &str = "--etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \
    --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --authorization-mode=RBAC \
    --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv \
    --service-cluster-ip-range=10.96.0.0/24 --service-account-issuer=https://127.0.0.1 \
    --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key";

fn installed(name: &str) -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cache/sched-peers/kubernetes");
    std::env::var_os("PEER_PREFIX").map_or_else(default, PathBuf::from).join("bin").join(name)
}

pub struct ApiServer {
    servers: Vec<Process>,
    /// It keeps the namespace until its input closes.
    namespace: Process,
    pub setup: Setup,
}

impl ApiServer {
    pub fn start() -> ApiServer {
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "sh", "-c", "ip link set lo up && echo && exec cat"]);
        let mut namespace =
            Process(unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        namespace.0.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("no network namespace");

        let mut server = ApiServer { servers: Vec::new(), namespace, setup: Setup::new() };
        let authority = Authority::new();
        let identity = authority.issue();
        server.setup.write("ca.crt", authority.pem());
        server.setup.write("tls.crt", identity.certificate);
        server.setup.write("tls.key", identity.key);
        server.setup.write("tokens.csv", "admin-token,admin,admin,system:masters\n");
        server.write_kubeconfig("admin", "admin-token");
        let log = File::create(server.setup.folder().join("log")).unwrap();
        for (name, flags) in [("etcd", "--data-dir=etcd"), ("kube-apiserver", API_SERVER_FLAGS)] {
            let mut program = server.command(installed(name));
            program.args(flags.split(' ')).stderr(log.try_clone().unwrap());
            server.servers.push(Process(program.spawn().unwrap()));
        }
        wait_until("the API server", || {
            let has_ended = |server: &mut Process| server.0.try_wait().unwrap().is_some();
            let log = || std::fs::read_to_string(server.setup.folder().join("log")).unwrap();
            assert!(!server.servers.iter_mut().any(has_ended), "{}", log());
            server.kubectl("get --raw /readyz").output().unwrap().status.success()
        });
        server
    }

    /// Runs the test on a thread in the namespace. The programs that it starts are in there too.
    pub fn inside(&self, test: impl FnOnce() + Send) {
        let namespace = File::open(format!("/proc/{}/ns/net", self.namespace.0.id())).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                move_into_link_name_space(namespace.as_fd(), None).unwrap();
                test();
            });
        });
    }

    pub fn write_kubeconfig(&self, name: &str, token: &str) {
        let server = json!({"server": "https://127.0.0.1:6443", "certificate-authority": "ca.crt"});
        let config = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        self.setup.write(name, config.to_string());
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(["--net", "--target", &self.namespace.0.id().to_string()]).arg(program);
        command.current_dir(self.setup.folder());
        command
    }

    pub fn kubectl(&self, arguments: &str) -> Command {
        let mut command = self.command(installed("kubectl"));
        command.args(["--kubeconfig=admin", "--cache-dir=cache", "--namespace=sched-exporter"]);
        command.arg("--warnings-as-errors").args(arguments.split(' '));
        command
    }
}
