{{- define "ringway.name" -}}
{{- ternary .Release.Name (printf "%s-ringway" .Release.Name) (contains "ringway" .Release.Name) -}}
{{- end }}

{{- define "ringway.selector" -}}
app.kubernetes.io/name: ringway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ringway.metadata" -}}
name: {{ include "ringway.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ringway.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "ringway.scheme" -}}
{{- if .Values.tls.secretName }}https{{ else }}http{{ end -}}
{{- end }}

{{/* Takes a variable's name, a Secret and a key, and is empty without either of the last two. */}}
{{- define "ringway.secretVariable" -}}
{{- if and (index . 1) (index . 2) }}
            - name: {{ index . 0 }}
              valueFrom:
                secretKeyRef:
                  name: {{ index . 1 | quote }}
                  key: {{ index . 2 | quote }}
{{- end }}
{{- end }}

{{/* Another name than the server's, so that its Service and budget do not select these pods. */}}
{{- define "ringway.syncSelector" -}}
app.kubernetes.io/name: ringway-sync
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, a name and a namespace. */}}
{{- define "ringway.syncMetadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 | quote }}
namespace: {{ index . 2 | quote }}
labels:
  {{- include "ringway.syncSelector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}
