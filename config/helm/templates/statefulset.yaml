{{- $name := include "sched-exporter.name" . }}
{{- $tokens := include "sched-exporter.tokenSecret" . }}
{{- $tls := .Values.tls.existingSecret }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $tls) }}
{{- $persistence := include "sched-exporter.persistence" . | fromYaml -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "sched-exporter.metadata" . | nindent 2 }}
spec:
  # A second replica would watch the same cluster, and every sum would double.
  replicas: 1
  serviceName: {{ $name }}
  selector:
    matchLabels:
      {{- include "sched-exporter.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sched-exporter.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- if or .Values.config .Values.podAnnotations }}
      annotations:
        {{- with .Values.config }}
        checksum/config: {{ sha256sum . | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ .Values.kubernetes.enabled | default false }}
      # They would add SCHED_EXPORTER_* variables that are not settings.
      enableServiceLinks: false
      # The exporter gives requests in flight 30 seconds.
      terminationGracePeriodSeconds: 40
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: sched-exporter
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- if .Values.kubernetes.enabled }}
            - --source.kubernetes
            {{- end }}
            - --log.format=json
            {{- if .Values.config }}
            - --config.file=/etc/sched-exporter/config.toml
            {{- end }}
            {{- if $tls }}
            - --web.tls-cert-file=/etc/sched-exporter-tls/tls.crt
            - --web.tls-key-file=/etc/sched-exporter-tls/tls.key
            {{- end }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            # The pod does not start until the Secret has both tokens.
            - name: SCHED_EXPORTER_INGEST_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote $tokens }}, key: ingest-token}
            - name: SCHED_EXPORTER_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote $tokens }}, key: read-token}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 10477
          # It listens only once it has read its store.
          startupProbe:
            httpGet: {path: /-/healthy, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /-/healthy, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /-/ready, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - name: store
              mountPath: /var/lib/sched-exporter
            {{- if or .Values.config .Values.secretFiles }}
            - name: config
              mountPath: /etc/sched-exporter
            {{- end }}
            {{- if $tls }}
            - name: tls
              mountPath: /etc/sched-exporter-tls
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      {{- if or .Values.config .Values.secretFiles $tls .Values.extraVolumes }}
      volumes:
        {{- if or .Values.config .Values.secretFiles }}
        - name: config
          projected:
            sources:
              {{- if .Values.config }}
              - configMap: {name: {{ $name }}}
              {{- end }}
              {{- range .Values.secretFiles }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        {{- end }}
        {{- if $tls }}
        - name: tls
          projected:
            sources:
              - secret: {name: {{ quote $tls }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
  # Kubernetes refuses any change to this part. To grow the volume, edit its claim.
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $persistence.size }}}
