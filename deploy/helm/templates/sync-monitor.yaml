{{- $monitor := .Values.serviceMonitor }}
{{- if and $monitor.enabled .Values.sync }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "ringway.syncMetadata" (list . (printf "%s-sync" (include "ringway.name" .)) .Release.Namespace) | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- /* Makes job="ringway-sync", which the alert rules expect. */}}
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "ringway.syncSelector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: status
      path: /metrics
      interval: {{ $monitor.interval }}
{{- end }}
