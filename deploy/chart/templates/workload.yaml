{{- include "autoetcd.validate" . -}}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  {{- include "autoetcd.metadata" (list . (include "autoetcd.name" .)) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "autoetcd.selectorLabels" . | nindent 6 }}
  # Lets every node route to a restarted member before the next one stops.
  minReadySeconds: 5
  {{- if eq .Values.kind "DaemonSet" }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0
  {{- else }}
  updateStrategy:
    type: RollingUpdate
    # With this, a pod that is deleted during a rollout comes back new.
    rollingUpdate: {partition: 0}
  replicas: {{ .Values.replicas | int }}
  serviceName: {{ include "autoetcd.headlessName" . | quote }}
  # No member is ready without a quorum, so they must start together.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
        {{- range $field, $value := pick .Values.persistence "labels" "annotations" }}
        {{- if $value }}
        {{- dict $field $value | toYaml | nindent 8 }}
        {{- end }}
        {{- end }}
      spec:
        accessModes: [{{ .Values.persistence.accessModes | default (list "ReadWriteOnce") | join ", " }}]
        {{- with include "autoetcd.storageClass" . }}
        storageClassName: {{ ternary "" . (eq . "-") | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
  template:
    {{- include "autoetcd.pod" . | nindent 4 }}
