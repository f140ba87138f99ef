{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
{{- $name := include "sched-exporter.name" . }}
{{- $seconds := mul (regexFind "[0-9]+" $monitor.interval | atoi) (ternary 60 1 (hasSuffix "m" $monitor.interval)) }}
{{- if and (gt $seconds 60) (not (regexMatch "(?m)^[^#\n]*new-series-hold" (.Values.config | default ""))) }}
{{- fail "with a serviceMonitor.interval over 1m, Prometheus would miss a job's first preemption; in config, set web.new-series-hold to twice the interval" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sched-exporter.labelsWith" (list . $monitor.labels) | nindent 4 }}
spec:
  # The alerts look for job="sched-exporter", whatever the Service's name is.
  jobLabel: app.kubernetes.io/part-of
  selector:
    matchLabels:
      {{- include "sched-exporter.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $monitor.interval }}
      authorization:
        credentials: {name: {{ include "sched-exporter.tokenSecret" . | quote }}, key: read-token}
      {{- with .Values.tls.existingSecret }}
      scheme: https
      tlsConfig:
        {{- if $monitor.tlsConfig }}
        {{- toYaml $monitor.tlsConfig | nindent 8 }}
        {{- else }}
        serverName: {{ $name }}.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
        {{- end }}
      {{- end }}
      relabelings:
        # The pod's IP would start new series at each restart, and increase() would miss what came between.
        - action: replace
          targetLabel: instance
          replacement: {{ include "sched-exporter.address" . }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
