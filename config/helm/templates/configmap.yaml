{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sched-exporter.metadata" . | nindent 2 }}
data:
  config.toml: {{ toJson .Values.config }}
{{- end }}
