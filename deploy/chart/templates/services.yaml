{{- $client := include "autoetcd.clientPort" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "autoetcd.metadata" (list . (include "autoetcd.serviceName" .)) | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "autoetcd.selectorLabels" . | nindent 4 }}
  ports:
    - port: {{ $client }}
      targetPort: {{ $client }}
      {{- with .Values.service.portName }}
      name: {{ quote . }}
      {{- end }}
    {{- if .Values.service.withPeerPort }}
    - port: {{ include "autoetcd.peerPort" . }}
      name: {{ .Values.headlessService.peerPortName | quote }}
    {{- end }}
{{- if eq .Values.kind "StatefulSet" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "autoetcd.metadata" (list . (include "autoetcd.headlessName" .)) | nindent 2 }}
spec:
  clusterIP: None
  # Members must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "autoetcd.selectorLabels" . | nindent 4 }}
  ports:
    - port: {{ $client }}
      name: client
    - port: {{ include "autoetcd.peerPort" . }}
      name: {{ .Values.headlessService.peerPortName | quote }}
{{- end }}
