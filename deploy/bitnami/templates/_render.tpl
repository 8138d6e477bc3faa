{{/* Takes the root context and a pattern. Renders those templates of autoetcd's chart, which is linked here as files. */}}
{{- define "etcd.render" -}}
{{- $root := first . -}}
{{- $translated := include "etcd.values" $root | fromYaml -}}
{{- with $translated.Error }}{{ fail . }}{{ end -}}
{{- $defaults := $root.Files.Get "autoetcd/values.yaml" | fromYaml -}}
{{- include "etcd.refuseUnknown" (list "autoetcd" $root.Values.autoetcd $defaults) -}}
{{- $values := mergeOverwrite $defaults $translated (deepCopy $root.Values.autoetcd) -}}
{{- $helpers := "" -}}
{{- range $path, $_ := $root.Files.Glob "autoetcd/templates/_*.tpl" -}}
  {{- $helpers = print $helpers ($root.Files.Get $path) -}}
{{- end -}}
{{- $context := merge (dict "Values" $values) (pick $root "Release" "Template") -}}
{{- $documents := list -}}
{{- range $path, $_ := $root.Files.Glob (printf "autoetcd/templates/%s" (last .)) -}}
  {{- $documents = append $documents (tpl (print $helpers ($root.Files.Get $path)) $context | trim) -}}
{{- end -}}
{{- compact $documents | join "\n---\n" -}}
{{- end }}

{{/* Takes a path, values and their defaults. Helm cannot apply the other chart's schema here. */}}
{{- define "etcd.refuseUnknown" -}}
{{- $path := first . -}}
{{- $defaults := last . -}}
{{- range $key, $value := index . 1 -}}
  {{- $default := get $defaults $key -}}
  {{- if not (hasKey $defaults $key) -}}
    {{- fail (printf "%s.%s is no value of autoetcd's chart; see its values.yaml" $path $key) -}}
  {{- else if and $default (kindIs "map" $default) (kindIs "map" $value) (not (has $key (list "resources" "securityContext"))) -}}
    {{- include "etcd.refuseUnknown" (list (printf "%s.%s" $path $key) $value $default) -}}
  {{- end -}}
{{- end -}}
{{- end }}
