{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "autoetcd.name" . | quote }}
  namespace: {{ include "autoetcd.namespace" . | quote }}
  labels:
    {{- merge (deepCopy .Values.podMonitor.labels) (include "autoetcd.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "autoetcd.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: status
      path: /metrics
      interval: {{ .Values.podMonitor.interval | quote }}
{{- end }}
