{{/* Nothing here may depend on replicas: scaling must restart no pod. */}}
{{- define "autoetcd.pod" -}}
{{- $onNodes := eq .Values.kind "DaemonSet" -}}
metadata:
  labels:
    {{- merge (include "autoetcd.selectorLabels" . | fromYaml) (.Values.podLabels | default dict) (include "autoetcd.labels" . | fromYaml) | toYaml | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "autoetcd.name" . | quote }}
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds | default (ternary 60 86400 $onNodes) | int }}
  {{- if $onNodes }}
  hostNetwork: true
  dnsPolicy: Default
  {{- end }}
  {{- with include "autoetcd.imagePullSecrets" . }}
  imagePullSecrets:
    {{- nindent 4 . }}
  {{- end }}
  securityContext:
    {{- if .Values.podSecurityContext }}
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
    {{- else if $onNodes }}
    runAsUser: 0
    runAsGroup: 0
    {{- else }}
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    {{- end }}
  {{- with include "autoetcd.scheduling" . | trim }}
  {{- nindent 2 . }}
  {{- end }}
  containers:
    - {{ include "autoetcd.container" . | indent 6 | trim }}
  {{- with include "autoetcd.volumes" . | trim }}
  volumes:
    {{- nindent 4 . }}
  {{- end }}
{{- end }}

{{- define "autoetcd.scheduling" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy -}}
{{- $spec := pick .Values "nodeSelector" "tolerations" "priorityClassName" "topologySpreadConstraints" -}}
{{- if eq .Values.kind "DaemonSet" -}}
  {{- $_ := set $spec "tolerations" ($spec.tolerations | default (list (dict "operator" "Exists"))) -}}
  {{- $_ = set $spec "priorityClassName" ($spec.priorityClassName | default "system-node-critical") -}}
  {{- if not (or $spec.nodeSelector (dig "nodeAffinity" "requiredDuringSchedulingIgnoredDuringExecution" "" $affinity)) -}}
    {{- /* kubeadm leaves this label empty, and k3s sets it to true. */ -}}
    {{- $term := dict "matchExpressions" (list (dict "key" "node-role.kubernetes.io/control-plane" "operator" "Exists")) -}}
    {{- $affinity = merge $affinity (dict "nodeAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" (list $term)))) -}}
  {{- end -}}
{{- else if not $affinity.podAntiAffinity -}}
  {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "autoetcd.selectorLabels" . | fromYaml)) -}}
  {{- if eq .Values.podAntiAffinity "required" -}}
    {{- $_ := set $affinity "podAntiAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $term)) -}}
  {{- else if eq .Values.podAntiAffinity "preferred" -}}
    {{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term))) -}}
  {{- end -}}
{{- end -}}
{{- range $field, $value := set $spec "affinity" $affinity }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "autoetcd.volumes" -}}
{{- if eq .Values.kind "DaemonSet" }}
- name: data
  hostPath:
    path: {{ .Values.persistence.hostPath | default (printf "/var/lib/autoetcd/%s/%s" (include "autoetcd.namespace" .) (include "autoetcd.name" .)) | quote }}
    type: DirectoryOrCreate
{{- end }}
{{- if .Values.tls.enabled }}
- name: ca
  secret:
    secretName: {{ include "autoetcd.caSecret" . | quote }}
    defaultMode: 288 # 0440
{{- end }}
{{- with .Values.tls.clients }}
{{- if .existingSecret }}
- name: client-tls
  secret:
    secretName: {{ quote .existingSecret }}
    defaultMode: 288 # 0440
    items:
      {{- range values .keys | uniq | sortAlpha }}
      - key: {{ quote . }}
        path: {{ quote . }}
      {{- end }}
{{- end }}
{{- end }}
{{- if (.Values.auth).enabled }}
{{ include "autoetcd.authVolume" . }}
{{- end }}
{{- include "autoetcd.backupVolumes" . }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
