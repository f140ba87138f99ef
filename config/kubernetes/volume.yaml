# Apply this before the first install. The StatefulSet then uses it instead of making a claim of 2Gi.
# It is not in the kustomization, since an upgrade would fail wherever a volume cannot grow.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: store-sched-exporter-0
  namespace: sched-exporter
spec:
  accessModes: [ReadWriteOnce]
  resources:
    # Allow 1 GB, and 60 MB for each 1,000 victims a day that the history keeps for 400 days.
    requests: {storage: 10Gi}
