# Made from config/helm by `UPDATE=1 cargo test manifests_are_current -- --ignored`.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sched-exporter
  namespace: "sched-exporter"
  labels:
    app.kubernetes.io/name: sched-exporter
    app.kubernetes.io/instance: "sched-exporter"
    app.kubernetes.io/part-of: sched-exporter
spec:
  # A second replica would watch the same cluster, and every sum would double.
  replicas: 1
  serviceName: sched-exporter
  selector:
    matchLabels:
      app.kubernetes.io/name: sched-exporter
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: sched-exporter
        app.kubernetes.io/name: sched-exporter
        app.kubernetes.io/part-of: sched-exporter
    spec:
      serviceAccountName: sched-exporter
      automountServiceAccountToken: true
      # They would add SCHED_EXPORTER_* variables that are not settings.
      enableServiceLinks: false
      # The exporter gives requests in flight 30 seconds.
      terminationGracePeriodSeconds: 40
      securityContext:
        fsGroup: 10477
        runAsGroup: 10477
        runAsNonRoot: true
        runAsUser: 10477
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sched-exporter
          image: "sched-exporter:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - --source.kubernetes
            - --log.format=json
          env:
            # The pod does not start until the Secret has both tokens.
            - name: SCHED_EXPORTER_INGEST_TOKEN
              valueFrom:
                secretKeyRef: {name: "sched-exporter", key: ingest-token}
            - name: SCHED_EXPORTER_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: "sched-exporter", key: read-token}
          ports:
            - name: http
              containerPort: 10477
          # It listens only once it has read its store.
          startupProbe:
            httpGet: {path: /-/healthy, port: http, scheme: HTTP}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /-/healthy, port: http, scheme: HTTP}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /-/ready, port: http, scheme: HTTP}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - name: store
              mountPath: /var/lib/sched-exporter
  # Kubernetes refuses any change to this part. To grow the volume, edit its claim.
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
