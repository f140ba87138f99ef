apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sched-exporter
  labels:
    app.kubernetes.io/name: sched-exporter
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
        app.kubernetes.io/name: sched-exporter
    spec:
      serviceAccountName: sched-exporter
      # They would add SCHED_EXPORTER_* variables that are not settings.
      enableServiceLinks: false
      # The exporter gives requests in flight 30 seconds.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10477
        runAsGroup: 10477
        fsGroup: 10477
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sched-exporter
          image: sched-exporter
          args:
            - --source.kubernetes
            - --log.format=json
          env:
            # Without this secret, posts from outside the pod are refused.
            - name: SCHED_EXPORTER_INGEST_TOKEN
              valueFrom:
                secretKeyRef: {name: sched-exporter, key: ingest-token, optional: true}
            # Without this one, whoever can reach the pod can read its metrics and reports.
            - name: SCHED_EXPORTER_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: sched-exporter, key: read-token, optional: true}
          ports:
            - name: http
              containerPort: 10477
          # It listens only once it has read its store.
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - name: store
              mountPath: /var/lib/sched-exporter
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
