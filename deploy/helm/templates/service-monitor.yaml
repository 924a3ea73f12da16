{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
{{- $key := $monitor.tokenKey | default .Values.tokens.readKey }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "ringway.metadata" . | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- /* Makes job="ringway", which the alert rules expect, whatever the release is called. */}}
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "ringway.selector" . | nindent 6 }}
  endpoints:
    - port: api
      path: /metrics
      scheme: {{ include "ringway.scheme" . }}
      interval: {{ $monitor.interval }}
      authorization:
        type: Bearer
        credentials:
          name: {{ .Values.tokens.secretName | quote }}
          key: {{ required "/metrics needs a token; set tokens.readKey or serviceMonitor.tokenKey" $key | quote }}
      {{- if .Values.tls.secretName }}
      {{- if not $monitor.tlsConfig }}
      {{- fail "Prometheus scrapes pods by address, which the certificate will not name; set serviceMonitor.tlsConfig" }}
      {{- end }}
      tlsConfig:
        {{- toYaml $monitor.tlsConfig | nindent 8 }}
      {{- end }}
{{- end }}
