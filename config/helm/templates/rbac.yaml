{{- $name := include "sched-exporter.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sched-exporter.metadata" . | nindent 2 }}
{{- if .Values.kubernetes.enabled }}
---
# The rights of --source.kubernetes. Without that flag the exporter needs none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "sched-exporter.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [list, watch]
  # The rest is optional, and harmless in a cluster that does not have it.
  # Kueue's queue waits, vetoes and priority classes.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  # GPUs and other devices that pods hold through claims.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list, watch]
  # Read only with tenant-label or job-label.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "sched-exporter.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
