{{- if and (eq .Values.kind "StatefulSet") .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "autoetcd.metadata" (list . (include "autoetcd.name" .)) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "autoetcd.selectorLabels" . | nindent 6 }}
{{- end }}
