{{- define "etcd.fullname" -}}
{{- $word := .Values.nameOverride | default .Chart.Name -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $word) (contains $word .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/* Parents call this. Names of templates are global, so it must also suit their other dependencies. */}}
{{- define "common.names.fullname" -}}
{{- include "etcd.fullname" . -}}
{{- end }}

{{- define "etcd.authEnabled" -}}
{{- if or .Values.auth.rbac.create .Values.auth.rbac.enabled }}true{{ end -}}
{{- end }}

{{- define "etcd.usesJWT" -}}
{{- if and .Values.auth.token.enabled (eq .Values.auth.token.type "jwt") }}true{{ end -}}
{{- end }}

{{- define "etcd.tokenSecret" -}}
{{- .Values.auth.token.privateKey.existingSecret | default (printf "%s-jwt-token" (include "etcd.fullname" .)) -}}
{{- end }}
