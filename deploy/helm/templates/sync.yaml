{{- $seen := dict }}
{{- range $entry := .Values.sync }}
{{- $suffix := .name | default (regexReplaceAll "[^a-z0-9]+" (lower .ring) "-" | trunc 63 | trimAll "-") }}
{{- $name := printf "%s-sync-%s" (include "ringway.name" $) $suffix }}
{{- $source := .source | default "" }}
{{- $inCluster := hasPrefix "kubernetes:" $source }}
{{- $isCache := has .check (list "redis" "memcached") }}
{{- if or (not $suffix) (hasKey $seen $suffix) }}
{{- fail (printf "give the sync of ring %s a name of its own" .ring) }}
{{- end }}
{{- $_ := set $seen $suffix true }}
{{- if not (or .source .check) }}
{{- fail (printf "the sync of ring %s needs a source or a check" .ring) }}
{{- end }}
{{- if and .onReturn (not $isCache) }}
{{- fail (printf "onReturn is for the checks redis and memcached; remove it from the sync of ring %s" .ring) }}
{{- end }}
{{- if and .caKey (not $.Values.tls.secretName) }}
{{- fail "caKey is a key in tls.secretName, which is not set" }}
{{- end }}
{{- if $inCluster }}
{{- $namespace := trimPrefix "kubernetes:" $source | splitList "/" | first }}
{{- /* Releases of one name in two namespaces may both watch a third. */}}
{{- $role := printf "%s.%s" $name $.Release.Namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ringway.syncMetadata" (list $ $name $.Release.Namespace) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ringway.syncMetadata" (list $ $role $namespace) | nindent 2 }}
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ringway.syncMetadata" (list $ $role $namespace) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name | quote }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ringway.syncMetadata" (list $ $name $.Release.Namespace) | nindent 2 }}
spec:
  replicas: {{ dig "replicas" 2 $entry }}
  selector:
    matchLabels:
      {{- include "ringway.syncSelector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $suffix | quote }}
  template:
    metadata:
      labels:
        {{- include "ringway.syncSelector" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $suffix | quote }}
        {{- with $.Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $.Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if $inCluster }}
      serviceAccountName: {{ $name | quote }}
      {{- end }}
      automountServiceAccountToken: {{ $inCluster }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sync
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - sync
            - {{ .ring | quote }}
            {{- range $flag, $value := dict "from" .source "check" .check "on-return" .onReturn }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .flags }}
            - {{ . | quote }}
            {{- end }}
          ports:
            - name: status
              containerPort: 7464
          env:
            - name: RINGWAY_LOG_FORMAT
              value: json
            - name: RINGWAY_URL
              {{- $host := printf "%s.%s.svc" (include "ringway.name" $) $.Release.Namespace }}
              value: {{ .url | default (printf "%s://%s:%d" (include "ringway.scheme" $) $host (int $.Values.service.port)) | quote }}
            {{- include "ringway.secretVariable" (list "RINGWAY_TOKEN" $.Values.tokens.secretName .tokenKey) }}
            {{- with .redisPassword }}
            {{- include "ringway.secretVariable" (list "RINGWAY_REDIS_PASSWORD" .secretName .key) }}
            {{- end }}
            {{- if .caKey }}
            - name: RINGWAY_CA_CERT
              value: /etc/ringway/ca/ca.crt
            {{- end }}
            {{- with .env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 10
            timeoutSeconds: 5
          {{- /* A rollout with a wrong source or token then stops, and leaves the old pods at work. */}}
          readinessProbe:
            httpGet: {path: /readyz, port: status}
            periodSeconds: 5
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            {{- $usual := dict "requests" (dict "cpu" "20m" "memory" "64Mi") "limits" (dict "memory" "512Mi") }}
            {{- .resources | default $usual | toYaml | nindent 12 }}
          {{- if or .caKey .volumeMounts }}
          volumeMounts:
            {{- if .caKey }}
            - {name: ringway-ca, mountPath: /etc/ringway/ca, readOnly: true}
            {{- end }}
            {{- with .volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or .caKey .volumes }}
      volumes:
        {{- with .caKey }}
        {{- /* That key alone, so that the server's private key stays out of this pod. */}}
        - name: ringway-ca
          secret:
            secretName: {{ $.Values.tls.secretName | quote }}
            items:
              - {key: {{ . | quote }}, path: ca.crt}
        {{- end }}
        {{- with .volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "ringway.syncSelector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $suffix | quote }}
      {{- $placement := pick $.Values "nodeSelector" "tolerations" "priorityClassName" }}
      {{- range $field, $value := set $placement "imagePullSecrets" $.Values.image.pullSecrets }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
