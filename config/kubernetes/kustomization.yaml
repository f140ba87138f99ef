# kubectl apply -k config/kubernetes
# A first install also needs volume.yaml and a Secret with two tokens; see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sched-exporter
resources:
  - namespace.yaml
  - rbac.yaml
  - service.yaml
  - statefulset.yaml
  # With the Prometheus Operator:
  # - servicemonitor.yaml
images:
  # No image is published. Build the Dockerfile, push it, and name it here.
  - name: sched-exporter
    newName: registry.example.com/sched-exporter
    newTag: 0.2.0
