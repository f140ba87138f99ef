# Made from config/helm by `UPDATE=1 cargo test manifests_are_current -- --ignored`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sched-exporter
  namespace: "sched-exporter"
  labels:
    app.kubernetes.io/name: sched-exporter
    app.kubernetes.io/instance: "sched-exporter"
    app.kubernetes.io/part-of: sched-exporter
---
# The rights of --source.kubernetes. Without that flag the exporter needs none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sched-exporter
  labels:
    app.kubernetes.io/name: sched-exporter
    app.kubernetes.io/instance: "sched-exporter"
    app.kubernetes.io/part-of: sched-exporter
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [list, watch]
  # The rest is optional, and harmless in a cluster that does not have it.
  # Kueue's queue waits, vetoes and priority classes.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  # GPUs and other devices that pods hold through claims.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list, watch]
  # Read only with tenant-label or job-label.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sched-exporter
  labels:
    app.kubernetes.io/name: sched-exporter
    app.kubernetes.io/instance: "sched-exporter"
    app.kubernetes.io/part-of: sched-exporter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: sched-exporter
subjects:
  - kind: ServiceAccount
    name: sched-exporter
    namespace: "sched-exporter"
