{{- $name := include "etcd.fullname" . -}}
{{- if regexMatch "(^|/)(bitnami[a-z]*|milvusdb)/etcd$" .Values.image.repository -}}
  {{- fail (printf "image.repository is still %s; set image.registry, image.repository and image.tag to autoetcd's image" .Values.image.repository) -}}
{{- end -}}
{{- if and (eq (toString .Values.auth.rbac.allowNoneAuthentication) "false") (not (include "etcd.authEnabled" .)) -}}
  {{- fail "auth.rbac.allowNoneAuthentication: false needs auth.rbac.create: true" -}}
{{- end -}}
{{- /* The new pod would start on the data of a removed member, with no agent to let it in. */ -}}
{{- range $ordinal := until (int .Values.replicaCount) -}}
  {{- range ((lookup "v1" "Pod" $.Release.Namespace (printf "%s-%d" $name $ordinal)).spec).containers -}}
    {{- if contains "prestop.sh" (toJson .lifecycle) -}}
      {{- fail (printf "the pod %s-%d removes its own member as it stops; first take its preStop hook away, as docs/migrating.md shows" $name $ordinal) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{ include "etcd.render" (list . "*.yaml") }}
