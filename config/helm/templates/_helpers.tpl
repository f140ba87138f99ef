{{- define "sched-exporter.name" -}}
{{- $usual := ternary .Release.Name (print .Release.Name "-sched-exporter") (contains "sched-exporter" .Release.Name) }}
{{- $name := .Values.fullnameOverride | default $usual }}
{{- /* Kubernetes would take the StatefulSet, and then fail to make its pod. */}}
{{- if gt (len $name) 52 }}
{{- fail (printf "the name %s is over 52 characters long; set fullnameOverride" $name) }}
{{- end }}
{{- $name }}
{{- end }}

{{/* A StatefulSet's selector cannot change. The name in it tells two releases in a namespace apart. */}}
{{- define "sched-exporter.selector" -}}
app.kubernetes.io/name: {{ include "sched-exporter.name" . }}
{{- end }}

{{- define "sched-exporter.labels" -}}
{{ include "sched-exporter.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/part-of: sched-exporter
{{- end }}

{{/* Takes the chart's context and the user's labels, which cannot replace the chart's. */}}
{{- define "sched-exporter.labelsWith" -}}
{{ merge (include "sched-exporter.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{- define "sched-exporter.metadata" -}}
name: {{ include "sched-exporter.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sched-exporter.labels" . | nindent 2 }}
{{- end }}

{{- define "sched-exporter.tokenSecret" -}}
{{ .Values.tokens.existingSecret | default (include "sched-exporter.name" .) }}
{{- end }}

{{/* The pod's own address, which stays the same when the pod is replaced. */}}
{{- define "sched-exporter.address" -}}
{{- $name := include "sched-exporter.name" . -}}
{{ $name }}-0.{{ $name }}.{{ .Release.Namespace }}.svc:10477
{{- end }}

{{/* The volume's size and class. Kubernetes refuses a change to them, so the installed ones stay. */}}
{{- define "sched-exporter.persistence" -}}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace (include "sched-exporter.name" .) }}
{{- $claim := (first .spec.volumeClaimTemplates).spec }}
{{- dict "size" $claim.resources.requests.storage "storageClass" ($claim.storageClassName | default "") | toYaml }}
{{- else }}
{{- toYaml .Values.persistence }}
{{- end }}
{{- end }}

{{/* Takes the chart's context and the name of a file in files/, all of which are symbolic links. */}}
{{- define "sched-exporter.file" -}}
{{- $text := (first .).Files.Get (print "files/" (last .)) }}
{{- if not (contains "\n" $text) }}
{{- fail (printf "files/%s must be a symbolic link; check the repository out with core.symlinks=true" (last .)) }}
{{- end }}
{{- $text }}
{{- end }}
