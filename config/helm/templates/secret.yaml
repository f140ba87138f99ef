{{- if not .Values.tokens.existingSecret }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace (include "sched-exporter.name" .) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "sched-exporter.metadata" . | nindent 2 }}
  annotations:
    # Like the volume, the tokens outlast the release, so that senders still work after a new install.
    helm.sh/resource-policy: keep
data:
  {{- range list "ingest-token" "read-token" }}
  {{ . }}: {{ dig "data" . "" $installed | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
