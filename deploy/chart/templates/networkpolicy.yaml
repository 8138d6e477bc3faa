{{- if (.Values.networkPolicy).enabled -}}
{{- $members := dict "podSelector" (dict "matchLabels" (include "autoetcd.selectorLabels" . | fromYaml)) -}}
{{- $client := include "autoetcd.clientPort" . | int -}}
{{- $peer := include "autoetcd.peerPort" . | int -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "autoetcd.metadata" (list . (include "autoetcd.name" .)) | nindent 2 }}
spec:
  {{- toYaml $members | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $client }}}, {port: {{ $peer }}}, {port: {{ add $peer 1 }}}]
      from:
        {{- toYaml (list $members) | nindent 8 }}
    {{- range list (list $client .Values.networkPolicy.clients) (list (add $peer 1) .Values.networkPolicy.monitors) }}
    - ports: [{port: {{ first . }}}]
      {{- with last . }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
