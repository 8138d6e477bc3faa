{{/* Passwords are files beside the auth file, named by their Secret and key. */}}
{{- define "autoetcd.passwordFile" -}}
{{ .secret }}/{{ .key | default "password" }}
{{- end }}

{{- define "autoetcd.authFile" -}}
{{- $file := dict "users" list -}}
{{- if (.Values.auth.rootPassword).secret -}}
  {{- $_ := set $file "rootPasswordFile" (include "autoetcd.passwordFile" .Values.auth.rootPassword) -}}
{{- end -}}
{{- range .Values.auth.users -}}
  {{- $user := omit . "password" -}}
  {{- with .password -}}
    {{- $_ := set $user "passwordFile" (include "autoetcd.passwordFile" .) -}}
  {{- end -}}
  {{- $_ := set $file "users" (append $file.users $user) -}}
{{- end -}}
{{ toYaml $file }}
{{- end }}

{{/* One volume, so that the kubelet changes the file and the passwords together. */}}
{{- define "autoetcd.authVolume" -}}
{{- $passwords := dict -}}
{{- range append (.Values.auth.users | default list) (dict "password" .Values.auth.rootPassword) -}}
  {{- if (.password).secret -}}
    {{- $_ := set $passwords (include "autoetcd.passwordFile" .password) true -}}
  {{- end -}}
{{- end -}}
- name: auth
  projected:
    defaultMode: 288 # 0440
    sources:
      - configMap:
          name: {{ include "autoetcd.name" . }}-users
      {{- range $path, $_ := $passwords }}
      - secret:
          name: {{ dir $path | quote }}
          items: [{key: {{ base $path | quote }}, path: {{ quote $path }}}]
      {{- end }}
{{- end }}

{{- define "autoetcd.validateAuth" -}}
{{- $auth := .Values.auth | default dict -}}
{{- $clients := .Values.tls.clients -}}
{{- $plain := eq (include "autoetcd.clientScheme" .) "http" -}}
{{- if and (not $auth.enabled) (or $auth.users ($auth.rootPassword).secret $clients.serverOnly) -}}
  {{- fail "auth.users, auth.rootPassword and tls.clients.serverOnly need auth.enabled: true" -}}
{{- end -}}
{{- if and $auth.enabled .Values.enableV2 -}}
  {{- fail "enableV2 and auth.enabled exclude each other: the v2 API is off while auth is on" -}}
{{- end -}}
{{- if and $clients.serverOnly (or $plain $clients.existingSecret) -}}
  {{- fail "tls.clients.serverOnly needs tls.enabled and tls.clients.enabled, and no tls.clients.existingSecret" -}}
{{- end -}}
{{- if and $auth.enabled (or $plain $clients.serverOnly) (not ($auth.rootPassword).secret) -}}
  {{- fail "clients have no certificates, so root could not log in; set auth.rootPassword.secret" -}}
{{- end -}}
{{- end }}
