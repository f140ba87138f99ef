//! A real etcd, API server, scheduler and controller manager, in a network namespace of their own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::cluster::Cluster;
use super::truth::{Truth, assert_no_canary};
use super::{ASSIGNED, SOURCE, VICTIMS, health, impatient, start};
use crate::sources::mock::Mock;
use crate::sources::rig::{Server, wait_for_some};
use crate::support::{Process, Setup, client, shared, wait_until};

/// Names the run's folder to the copy of this test that runs inside the namespace.
const INSIDE: &str = "SCHED_EXPORTER_TEST_RUN";
const FIRST_PORT: &str = "16443";
const SECOND_PORT: &str = "16444";
/// On a busy machine, between the scheduler's log line and its Event.
const LOG_DELAY: f64 = 0.5;

#[test]
#[ignore = "needs root, ../shared and conda-forge's Kubernetes"]
fn a_live_run_equals_its_truth_through_a_crash_and_expired_positions() {
    if let Some(folder) = std::env::var_os(INSIDE) {
        return watch_the_run(Path::new(&folder));
    }
    let folder = TempDir::new().unwrap();
    let test = std::thread::current().name().unwrap().to_owned();
    let run = Command::new(shared("schedulers/kubernetes/run.sh"))
        .arg(folder.path())
        .args(["sh", "-c", r#""$@"; echo $? > status"#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", &test])
        .env(INSIDE, folder.path())
        .env("AFTER", "touch over; until [ -s status ]; do sleep 0.2; done; exit $(cat status)")
        .current_dir(&folder)
        .output()
        .unwrap();
    let inside = fs::read_to_string(folder.path().join("command.log")).unwrap_or_default();
    assert!(run.status.success(), "{}\n{inside}", String::from_utf8_lossy(&run.stderr));
    assert!(inside.contains("1 passed"), "{inside}");
}

fn watch_the_run(folder: &Path) {
    let path = PathBuf::from(std::env::var_os("KUBECONFIG").unwrap());
    let kubeconfig = fs::read_to_string(&path).unwrap();
    let usual = Setup::new().switch("--source.kubernetes").env("KUBECONFIG", "kubeconfig");
    let [steady, absent] = [usual.flag("--log.level", "debug"), impatient("")].map(|setup| {
        setup.write("kubeconfig", &kubeconfig);
        setup.start()
    });

    // One exporter sees the first victim, and nothing more. The other crashes now and then.
    wait_until("a victim", || absent.scrape().has(VICTIMS));
    let absent = absent.kill();
    let steady = [2.0, 10.0, 20.0].into_iter().fold(steady, |daemon, victims| {
        wait_until("more victims", || daemon.scrape().sum(VICTIMS) >= victims);
        daemon.crash_and_restart()
    });
    let started = Instant::now();
    while !folder.join("over").exists() {
        assert!(started.elapsed() < Duration::from_mins(5), "the scenario does not end");
        std::thread::sleep(Duration::from_millis(200));
    }
    let truth = Truth::read(folder);
    let victims = truth.victims().count() as f64;
    steady.wait_for_sum(VICTIMS, victims);
    truth.assert_equals(&steady.scrape(), LOG_DELAY);
    assert_no_canary(&steady);
    for metric in ["source_gaps_total", "source_dropped_documents_total"] {
        assert_eq!(health(&steady, metric), 0.0, "{metric}");
    }

    let _second = second_api_server(path.parent().unwrap(), &kubeconfig);
    let move_over = |setup: Setup| {
        setup.write("kubeconfig", kubeconfig.replace(FIRST_PORT, SECOND_PORT));
        let daemon = start(&setup);
        wait_for_some(&daemon, SOURCE, "source_gaps_total");
        daemon
    };
    // Its victims have vanished, but their Events tell when and for whom.
    let absent = move_over(absent);
    absent.wait_for_sum(VICTIMS, victims);
    let was_seen = |job: &str| {
        ["ml/notebook", "ml/bad-image", "sandbox/scratch"].iter().any(|seen| job.starts_with(seen))
    };
    truth.assert_lost_work(&absent.scrape(), LOG_DELAY, was_seen);
    let absent = absent.stop();

    let steady = move_over(steady.kill());
    // A position from another cluster lies in this one's future.
    let other = Server::<Cluster>::up(Mock::plain());
    other.scheduler.skip(1_000_000);
    let stranger = move_over(start(&impatient(&other.mock.url)).stop());
    wait_until("the listed pods", || stranger.scrape().has(ASSIGNED));
    truth.assert_equals(&steady.scrape(), LOG_DELAY);
    assert_no_canary(&absent.start());
}

/// One more on the same etcd, after a compaction, so that it has no history of either collection.
fn second_api_server(work: &Path, kubeconfig: &str) -> Process {
    let first = fs::read_to_string(work.join("apiserver.pid")).unwrap();
    let line = fs::read_to_string(format!("/proc/{}/cmdline", first.trim())).unwrap();
    let mut words = line.split_terminator('\0');
    let program = PathBuf::from(words.next().unwrap());
    let words = words.map(|word| if word == FIRST_PORT { SECOND_PORT } else { word });

    let etcd = |arguments: &[&str]| {
        let mut etcdctl = Command::new(program.with_file_name("etcdctl"));
        etcdctl.env("ETCDCTL_API", "3").args(["--endpoints", "http://127.0.0.1:12379"]);
        let output = etcdctl.args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    };
    let put: Value = serde_json::from_slice(&etcd(&["put", "now", "", "-w", "json"])).unwrap();
    etcd(&["compact", &put["header"]["revision"].to_string()]);

    let log = File::create(work.join("second-apiserver.log")).unwrap();
    let server = Process(Command::new(&program).args(words).stderr(log).spawn().unwrap());
    let ca = reqwest::Certificate::from_pem(&fs::read(work.join("ca.crt")).unwrap()).unwrap();
    let client = client().tls_certs_only([ca]).build().unwrap();
    let config: Value = serde_json::from_str(kubeconfig).unwrap();
    let token = config["users"][0]["user"]["token"].as_str().unwrap();
    let ready = || client.get(format!("https://127.0.0.1:{SECOND_PORT}/readyz")).bearer_auth(token);
    wait_until("the second API server", || ready().send().is_ok_and(|it| it.status() == 200));
    server
}
