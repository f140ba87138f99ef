//! Pods and Events, as small as the API server could send them. Times are seconds from [`at`]`(0)`.

use serde_json::{Value, json};

use crate::sources::conformance::SECRET;

pub fn at(seconds: impl Into<f64>) -> String {
    let microseconds = (1_798_891_200.0 + seconds.into()) * 1e6;
    jiff::Timestamp::from_microsecond(microseconds as i64).unwrap().to_string()
}

/// It asks for 1 core and 1 GiB, in the namespace `lab`.
#[derive(Clone)]
pub struct Pod(pub Value);

impl Pod {
    /// Created at -5.
    pub fn pending(name: &str) -> Pod {
        let container = json!({
            "args": [SECRET],
            "env": [{"name": "PASSWORD", "value": SECRET}],
            "resources": {"requests": {"cpu": "1", "memory": "1Gi"}},
        });
        Pod(json!({
            "metadata": {"name": name, "namespace": "lab", "uid": name, "creationTimestamp": at(-5)},
            "spec": {"containers": [container]},
            "status": {"phase": "Pending", "conditions": []},
        }))
    }

    /// Bound and started at 0.
    pub fn running(name: &str) -> Pod {
        Pod::pending(name).bind(0).start(0).clone()
    }

    pub fn in_namespace(mut self, namespace: &str) -> Pod {
        self.0["metadata"]["namespace"] = json!(namespace);
        self
    }

    pub fn owned_by(&mut self, kind: &str, name: &str) -> &mut Pod {
        self.0["metadata"]["ownerReferences"] = json!([{"kind": kind, "name": name, "uid": name}]);
        self
    }

    pub fn label(&mut self, name: &str, value: &str) -> &mut Pod {
        self.0["metadata"]["labels"][name] = json!(value);
        self
    }

    pub fn annotate(&mut self, name: &str, value: &str) -> &mut Pod {
        self.0["metadata"]["annotations"][name] = json!(value);
        self
    }

    /// Gives its latest condition a message.
    pub fn saying(&mut self, message: &str) -> &mut Pod {
        let conditions = self.0["status"]["conditions"].as_array_mut().unwrap();
        conditions.last_mut().unwrap()["message"] = json!(message);
        self
    }

    pub fn condition(&mut self, r#type: &str, status: &str, reason: &str, time: i32) -> &mut Pod {
        let conditions = self.0["status"]["conditions"].as_array_mut().unwrap();
        conditions.retain(|condition| condition["type"] != r#type);
        conditions.push(
            json!({"type": r#type, "status": status, "reason": reason, "lastTransitionTime": at(time)}),
        );
        self
    }

    pub fn bind(&mut self, time: i32) -> &mut Pod {
        self.0["spec"]["nodeName"] = json!("node-1");
        self.condition("PodScheduled", "True", "", time)
    }

    pub fn start(&mut self, time: i32) -> &mut Pod {
        self.0["status"]["phase"] = json!("Running");
        self.0["status"]["startTime"] = json!(at(time));
        self
    }

    pub fn mark(&mut self, time: i32) -> &mut Pod {
        self.condition("DisruptionTarget", "True", "PreemptionByScheduler", time)
    }

    /// With a grace period of 30 s.
    pub fn delete(&mut self, time: i32) -> &mut Pod {
        self.0["metadata"]["deletionTimestamp"] = json!(at(time + 30));
        self.0["metadata"]["deletionGracePeriodSeconds"] = json!(30);
        self
    }

    /// Its first container ended a little earlier.
    pub fn end(&mut self, phase: &str, time: i32) -> &mut Pod {
        let status = |time| json!({"state": {"terminated": {"finishedAt": at(time)}}});
        self.0["status"]["phase"] = json!(phase);
        self.0["status"]["containerStatuses"] = json!([status(time - 1), status(time)]);
        self
    }

    fn reference(&self) -> Value {
        let metadata = &self.0["metadata"];
        let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| &metadata[field]);
        json!({"kind": "Pod", "namespace": namespace, "name": name, "uid": uid})
    }

    fn event(&self, reason: &str, time: f64, note: &str) -> Value {
        let uid = format!("{}.{reason}.{time}", self.0["metadata"]["uid"].as_str().unwrap());
        json!({
            "metadata": {"name": uid, "uid": uid, "creationTimestamp": at(time)},
            "eventTime": at(time),
            "reason": reason,
            "regarding": self.reference(),
            "note": note,
        })
    }

    pub fn preempted_by(&self, preemptor: &Pod, time: f64) -> Value {
        let mut event = self.event("Preempted", time, "Preempted by a pod on node node-1");
        event["related"] = preemptor.reference();
        event
    }

    /// The Event that began at that time, once it has happened `count` times.
    pub fn failed(&self, time: i32, note: &str, count: u32) -> Value {
        let mut event = self.event("FailedScheduling", time.into(), note);
        if count > 1 {
            event["series"] = json!({"count": count});
        }
        event
    }
}
