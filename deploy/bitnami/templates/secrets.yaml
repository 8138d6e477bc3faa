{{- /* Helm deletes what is not rendered, so both are, with the values that they have. */ -}}
{{- $name := include "etcd.fullname" . -}}
{{- $rbac := .Values.auth.rbac -}}
{{- if and (include "etcd.authEnabled" .) (not $rbac.existingSecret) }}
{{- $present := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ .Values.commonLabels | default dict | toJson }}
type: Opaque
data:
  etcd-root-password: {{ coalesce ($rbac.rootPassword | default "" | b64enc) (get $present "etcd-root-password") (randAlphaNum 24 | b64enc) | quote }}
{{- end }}
{{- $key := .Values.auth.token.privateKey -}}
{{- if and (include "etcd.usesJWT" .) (not $key.existingSecret) }}
{{- $present := (lookup "v1" "Secret" .Release.Namespace (include "etcd.tokenSecret" .)).data | default dict }}
{{- if not (regexMatch "^(RS|PS)" .Values.auth.token.signMethod) }}
{{- fail "the chart makes an RSA key; for another auth.token.signMethod, set auth.token.privateKey.existingSecret" }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "etcd.tokenSecret" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ .Values.commonLabels | default dict | toJson }}
type: Opaque
data:
  {{ quote $key.filename }}: {{ or (get $present $key.filename) (genPrivateKey "rsa" | b64enc) | quote }}
{{- end }}
