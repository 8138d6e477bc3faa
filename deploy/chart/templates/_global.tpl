{{/* A parent chart's global values, with the precedence that Bitnami's charts give them. */}}

{{- define "autoetcd.image" -}}
{{- $image := .Values.image -}}
{{- $repository := $image.repository -}}
{{- with (.Values.global).imageRegistry | default $image.registry -}}
  {{- $repository = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $repository "") -}}
{{- end -}}
{{ $repository }}{{ with $image.digest }}@{{ . }}{{ else }}:{{ $image.tag }}{{ end }}
{{- end }}

{{/* Parents give names, or objects with a name. */}}
{{- define "autoetcd.imagePullSecrets" -}}
{{- $secrets := list -}}
{{- range concat ((.Values.global).imagePullSecrets | default list) (.Values.imagePullSecrets | default list) -}}
  {{- $secrets = append $secrets (ternary (dict "name" .) . (kindIs "string" .)) -}}
{{- end -}}
{{- with uniq $secrets }}{{ toYaml . }}{{ end -}}
{{- end }}

{{- define "autoetcd.storageClass" -}}
{{- coalesce (.Values.global).storageClass .Values.persistence.storageClass (.Values.global).defaultStorageClass | default "" -}}
{{- end }}
