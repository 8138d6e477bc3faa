# The pods fill this once. It has no data field, so applying it again keeps theirs.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "autoetcd.metadata" (list . (printf "%s-witness" (include "autoetcd.name" .))) | nindent 2 }}
{{- if and .Values.tls.enabled (not .Values.tls.existingCASecret) }}
---
# The pods put their CAs here. It has no data field, so applying it again keeps them.
apiVersion: v1
kind: Secret
metadata:
  {{- include "autoetcd.metadata" (list . (include "autoetcd.caSecret" .)) | nindent 2 }}
  annotations:
    # The data outlives an uninstall, and its clients trust these CAs.
    helm.sh/resource-policy: keep
type: Opaque
{{- end }}
