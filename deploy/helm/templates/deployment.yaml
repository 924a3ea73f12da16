{{- $sqlite := not .Values.database.secretName }}
{{- $tokens := .Values.tokens }}
{{- $scheme := include "ringway.scheme" . | upper }}
{{- if and $sqlite (gt (int .Values.replicas) 1) }}
{{- fail "several replicas cannot share SQLite; set database.secretName to use PostgreSQL" }}
{{- end }}
{{- if not (or $tokens.adminKey $tokens.fileKey) }}
{{- fail "the server needs a token that can write; set tokens.adminKey or tokens.fileKey" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ringway.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if $sqlite }}
    {{- /* The old pod must let go of the volume first. */}}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
    {{- end }}
  selector:
    matchLabels:
      {{- include "ringway.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ringway.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- /* A Service named ringway would add RINGWAY_* variables of its own. */}}
      enableServiceLinks: false
      {{- /* The server exits within 10 s of SIGTERM. */}}
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ringway
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          ports:
            - name: api
              containerPort: 7464
          env:
            - name: RINGWAY_LOG_FORMAT
              value: json
            - name: RINGWAY_DRAIN_SECONDS
              value: {{ .Values.drainSeconds | quote }}
            {{- include "ringway.secretVariable" (list "RINGWAY_ADMIN_TOKEN" $tokens.secretName $tokens.adminKey) }}
            {{- include "ringway.secretVariable" (list "RINGWAY_READ_TOKEN" $tokens.secretName $tokens.readKey) }}
            {{- include "ringway.secretVariable" (list "RINGWAY_DATABASE_URL" .Values.database.secretName .Values.database.urlKey) }}
            {{- if $tokens.fileKey }}
            - name: RINGWAY_TOKENS_FILE
              value: /etc/ringway/tokens/tokens.yaml
            {{- end }}
            {{- if .Values.tls.secretName }}
            - name: RINGWAY_TLS_CERT
              value: /etc/ringway/tls/tls.crt
            - name: RINGWAY_TLS_KEY
              value: /etc/ringway/tls/tls.key
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- /* On SQLite nothing is answered until every ring is built. */}}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $sqlite }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if $tokens.fileKey }}
            - {name: tokens, mountPath: /etc/ringway/tokens, readOnly: true}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/ringway/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if $sqlite }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "ringway.name" .) | quote }}
        {{- end }}
        {{- if $tokens.fileKey }}
        - name: tokens
          secret:
            secretName: {{ $tokens.secretName | quote }}
            defaultMode: 288 # 0440
            items:
              - {key: {{ $tokens.fileKey | quote }}, path: tokens.yaml}
        {{- end }}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret:
            secretName: {{ . | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if not $sqlite }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "ringway.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- $placement := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- range $field, $value := set $placement "imagePullSecrets" .Values.image.pullSecrets }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
