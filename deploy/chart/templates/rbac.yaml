{{/* Takes a list of the root context and an account's name. Any account may read
the roster; only the members' own may touch the witness and the CAs. */}}
{{- define "autoetcd.account" -}}
{{- $name := last . -}}
{{- with first . -}}
{{- $workload := include "autoetcd.name" . -}}
{{- $isMember := eq $name $workload -}}
{{- $namespace := include "autoetcd.namespace" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "autoetcd.metadata" (list . $name) | nindent 2 }}
  {{- with and $isMember .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "autoetcd.metadata" (list . $name) | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [{{ lower .Values.kind }}s]
    resourceNames: [{{ quote $workload }}]
    verbs: [get]
  {{- if $isMember }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["{{ $name }}-witness"]
    verbs: [get, update]
  {{- if .Values.tls.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "autoetcd.caSecret" . | quote }}]
    verbs: [get, update]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "autoetcd.metadata" (list . $name) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $name }}
    namespace: {{ quote $namespace }}
{{- if or (eq .Values.kind "DaemonSet") .Values.zoneFromNode }}
{{- $clusterWide := printf "autoetcd:%s:%s" $namespace $name }}
---
# The Nodes give the zones, and a DaemonSet its roster. Their names cannot be known here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterWide }}
  labels:
    {{- include "autoetcd.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [{{ ternary "list" "get" (eq .Values.kind "DaemonSet") }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterWide }}
  labels:
    {{- include "autoetcd.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $clusterWide }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $name }}
    namespace: {{ quote $namespace }}
{{- end }}
{{- end }}
{{- end -}}

{{ include "autoetcd.account" (list . (include "autoetcd.name" .)) }}
{{- if .Values.gateway.enabled }}
---
{{ include "autoetcd.account" (list . (include "autoetcd.gatewayName" .)) }}
{{- end }}
