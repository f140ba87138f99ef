# Made from config/helm by `UPDATE=1 cargo test manifests_are_current -- --ignored`.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: sched-exporter
  namespace: "sched-exporter"
  labels:
    app.kubernetes.io/instance: sched-exporter
    app.kubernetes.io/name: sched-exporter
    app.kubernetes.io/part-of: sched-exporter
spec:
  # The alerts look for job="sched-exporter", whatever the Service's name is.
  jobLabel: app.kubernetes.io/part-of
  selector:
    matchLabels:
      app.kubernetes.io/name: sched-exporter
  endpoints:
    - port: http
      interval: 30s
      authorization:
        credentials: {name: "sched-exporter", key: read-token}
      relabelings:
        # The pod's IP would start new series at each restart, and increase() would miss what came between.
        - action: replace
          targetLabel: instance
          replacement: sched-exporter-0.sched-exporter.sched-exporter.svc:10477
