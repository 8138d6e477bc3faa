{{- define "autoetcd.contivProxyLabels" -}}
{{- $standard := dict "app.kubernetes.io/name" "autoetcd-contiv-proxy" "app.kubernetes.io/instance" (include "autoetcd.name" .) -}}
{{- merge (dict "k8s-app" .Values.contivProxy.name) (.Values.commonLabels | default dict) $standard | toYaml -}}
{{- end }}

{{- define "autoetcd.validateContivProxy" -}}
{{- $proxy := .Values.contivProxy -}}
{{- if not (and .Values.loopback .Values.enableV2 (eq (include "autoetcd.clientScheme" .) "http")) -}}
  {{- fail "contivProxy.enabled needs kind: DaemonSet, loopback, enableV2: true and tls.clients.enabled: false; start from deploy/profiles/contiv.yaml" -}}
{{- end -}}
{{- if has $proxy.name (list (include "autoetcd.name" .) (include "autoetcd.gatewayName" .)) -}}
  {{- fail "contivProxy.name is taken by the members or the gateway; choose another" -}}
{{- end -}}
{{- $port := int $proxy.port -}}
{{- $peer := include "autoetcd.peerPort" . | int -}}
{{- if or (eq $port (include "autoetcd.clientPort" . | int)) (and (ge $port $peer) (le $port (add $peer 1))) -}}
  {{- fail (printf "contivProxy.port %d is taken by the members; choose another" $port) -}}
{{- end -}}
{{- $labels := include "autoetcd.contivProxyLabels" . | fromYaml -}}
{{- if deepEqual $labels (merge (include "autoetcd.selectorLabels" . | fromYaml) $labels) -}}
  {{- fail "the members' selector matches the proxy's pods too; change selectorLabels" -}}
{{- end -}}
{{- end }}
