//! The plain manifests, against a real API server.

use super::{assert_guarded, get, install_the_first_release, pod, run, text, tokens};
use crate::operations::values;
use crate::support::api_server::ApiServer;
use crate::support::repo;

const NAME: &str = "sched-exporter";

#[test]
#[ignore = "needs root, etcd, kube-apiserver and kubectl"]
fn they_upgrade_the_first_release_and_never_run_without_both_tokens() {
    let cluster = ApiServer::start();
    let apply =
        || run(cluster.kubectl("apply --validate=strict -k").arg(repo("config/kubernetes")));
    cluster.inside(|| {
        install_the_first_release(&cluster);
        apply();
        assert_eq!(pod::start(&cluster, NAME).err().unwrap(), "the Secret has no ingest-token");
        run(&mut cluster
            .kubectl("create secret generic sched-exporter --from-literal=ingest-token=a"));
        assert_eq!(pod::start(&cluster, NAME).err().unwrap(), "the Secret has no read-token");
        run(&mut cluster
            .kubectl(r#"patch secret sched-exporter -p {"stringData":{"read-token":"b"}}"#));
        apply();
        assert_eq!(tokens(&cluster, NAME), ["a", "b"]);

        let daemon = pod::start(&cluster, NAME).unwrap();
        assert_guarded(&daemon, &tokens(&cluster, NAME));
        daemon.wait_for_log("the source is being read");
    });

    // A first install's claim has the name that the set looks for, and the chart's size.
    run(cluster.kubectl("apply --validate=strict -f").arg(repo("config/kubernetes/volume.yaml")));
    let set = get(&cluster, "statefulset sched-exporter");
    let template = text(&set["spec"]["volumeClaimTemplates"][0]["metadata"]["name"]);
    let claim = get(&cluster, &format!("pvc {template}-{NAME}-0"));
    let size = text(&claim["spec"]["resources"]["requests"]["storage"]);
    assert_eq!(values("config/helm/values.yaml", "size: "), [size]);
}
