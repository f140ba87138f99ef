# Made from config/helm by `UPDATE=1 cargo test manifests_are_current -- --ignored`.
apiVersion: v1
kind: Service
metadata:
  name: sched-exporter
  namespace: "sched-exporter"
  labels:
    app.kubernetes.io/name: sched-exporter
    app.kubernetes.io/instance: "sched-exporter"
    app.kubernetes.io/part-of: sched-exporter
spec:
  # Headless, so that each pod is scraped and posted to at a name of its own.
  clusterIP: None
  # The pod is not ready while its store cannot write, which is when scrapes matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: sched-exporter
  ports:
    - name: http
      port: 10477
      targetPort: http
