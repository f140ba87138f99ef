apiVersion: v1
kind: Service
metadata:
  name: sched-exporter
  labels:
    app.kubernetes.io/name: sched-exporter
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
