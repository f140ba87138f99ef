apiVersion: v1
kind: Namespace
metadata:
  name: sched-exporter
  labels:
    pod-security.kubernetes.io/enforce: restricted
