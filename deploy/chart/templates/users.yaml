{{- if (.Values.auth).enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "autoetcd.metadata" (list . (printf "%s-users" (include "autoetcd.name" .))) | nindent 2 }}
data:
  # No Secret's name has a capital, so none of their directories takes this one.
  Users.yaml: |
    {{- include "autoetcd.authFile" . | nindent 4 }}
{{- end }}
