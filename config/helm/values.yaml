# There is no number of replicas. A second one would watch the same cluster, and every sum would double.

image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: sched-exporter
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# As in a pod's spec: [{name: registry-login}].
imagePullSecrets: []

# The name of every object. By default it is the release's name, followed by "-sched-exporter" unless it has that in it.
fullnameOverride: ""

kubernetes:
  # Watch the cluster that the exporter runs in, with a ClusterRole that may list and watch what it reads.
  enabled: true

tokens:
  # The name of your own Secret, with the keys ingest-token and read-token. Without it, the first install makes
  # random tokens and upgrades keep them. Argo CD and `helm template` cannot look them up, and so need this.
  existingSecret: ""

# The text of the exporter's TOML config file. A change restarts the pod.
# The chart and the image set the address, the store's path and the log's format, and win over the file.
config: ""
# Secrets whose keys appear as files beside the config file, for settings such as a [[token]]'s file.
secretFiles: []

tls:
  # Serve HTTPS with the tls.crt and tls.key of this Secret.
  existingSecret: ""

# Both settings apply only to the first install. The volume outlasts the release.
persistence:
  # Allow 1 GB, and 60 MB for each 1,000 victims a day that the history keeps for 400 days.
  size: 10Gi
  # By default, the cluster's default class.
  storageClass: ""

# The memory limit covers the default limits on series, ids and posts. Allow 110 bytes for each further series.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

# This and prometheusRule need the Prometheus Operator.
serviceMonitor:
  enabled: false
  # Those that your Prometheus selects by, such as {release: kube-prometheus-stack}.
  labels: {}
  # In seconds or minutes. Past 1m, the config file must set web.new-series-hold to twice as much.
  interval: 30s
  # With TLS, Prometheus trusts the ca.crt in the certificate's Secret, and expects the name NAME.NAMESPACE.svc.
  # This replaces both.
  tlsConfig: {}
  metricRelabelings: []

# The recording rules and the alerts. They cover all exporters, so enable them in one release only.
prometheusRule:
  enabled: false
  labels: {}
  # The names of alerts to leave out.
  disabledAlerts: []

# The dashboard, in a ConfigMap for Grafana's sidecar. It too covers all exporters.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
  # By default, the release's namespace.
  namespace: ""

# The rest goes into the pod as it is.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# Give it a class above those of the jobs that it watches, so that it is not preempted with them.
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10477
  runAsGroup: 10477
  fsGroup: 10477
  seccompProfile: {type: RuntimeDefault}
