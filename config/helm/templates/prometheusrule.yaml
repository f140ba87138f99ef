{{- if .Values.prometheusRule.enabled }}
{{- $disabled := .Values.prometheusRule.disabledAlerts | default list }}
{{- $unknown := $disabled }}
{{- $groups := list }}
{{- range list "recording-rules.yml" "alerts.yml" }}
  {{- range $group := (include "sched-exporter.file" (list $ .) | fromYaml).groups }}
    {{- $rules := list }}
    {{- range $group.rules }}
      {{- if has .alert $disabled }}
        {{- $unknown = without $unknown .alert }}
      {{- else }}
        {{- $rules = append $rules . }}
      {{- end }}
    {{- end }}
    {{- $groups = append $groups (set $group "rules" $rules) }}
  {{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "prometheusRule.disabledAlerts: there is no alert %s" (first .)) }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "sched-exporter.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sched-exporter.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
