apiVersion: v1
kind: Service
metadata:
  {{- include "sched-exporter.metadata" . | nindent 2 }}
spec:
  # Headless, so that each pod is scraped and posted to at a name of its own.
  clusterIP: None
  # The pod is not ready while its store cannot write, which is when scrapes matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "sched-exporter.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 10477
      targetPort: http
