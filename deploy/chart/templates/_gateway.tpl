{{- define "autoetcd.gatewayName" -}}
{{- .Values.gateway.name | default (printf "%s-gateway" (include "autoetcd.name" .)) -}}
{{- end }}

{{- define "autoetcd.gatewayStandardLabels" -}}
app.kubernetes.io/name: autoetcd-gateway
app.kubernetes.io/instance: {{ include "autoetcd.name" . | quote }}
{{- end }}

{{- define "autoetcd.gatewaySelectorLabels" -}}
{{- .Values.gateway.selectorLabels | default (include "autoetcd.gatewayStandardLabels" . | fromYaml) | toYaml -}}
{{- end }}

{{- define "autoetcd.gatewayLabels" -}}
{{- merge (include "autoetcd.gatewaySelectorLabels" . | fromYaml) (.Values.commonLabels | default dict) (include "autoetcd.gatewayStandardLabels" . | fromYaml) | toYaml -}}
{{- end }}

{{/* A node runs no member if it misses any one of the members' labels. Terms are alternatives. */}}
{{- define "autoetcd.gatewayNodeAffinity" -}}
{{- if .Values.gateway.nodeAffinity -}}
{{ toYaml .Values.gateway.nodeAffinity }}
{{- else if ((.Values.affinity).nodeAffinity).requiredDuringSchedulingIgnoredDuringExecution -}}
{{ fail "the members are placed by node affinity; set gateway.nodeAffinity to select the other nodes" }}
{{- else -}}
requiredDuringSchedulingIgnoredDuringExecution:
  nodeSelectorTerms:
    {{- range $label, $value := .Values.nodeSelector }}
    - matchExpressions:
        - key: {{ quote $label }}
          operator: NotIn
          values: [{{ quote $value }}]
    {{- else }}
    - matchExpressions:
        - key: node-role.kubernetes.io/control-plane
          operator: DoesNotExist
    {{- end }}
{{- end }}
{{- end }}

{{- define "autoetcd.validateGateway" -}}
{{- if not .Values.loopback -}}
  {{- fail "gateway.enabled needs kind: DaemonSet and an address to listen on, such as loopback: 127.0.0.1" -}}
{{- end -}}
{{- if eq (include "autoetcd.gatewayName" .) (include "autoetcd.name" .) -}}
  {{- fail "gateway.name is taken by the members; choose another" -}}
{{- end -}}
{{- $labels := include "autoetcd.gatewayLabels" . | fromYaml -}}
{{- if deepEqual $labels (merge (include "autoetcd.selectorLabels" . | fromYaml) $labels) -}}
  {{- fail "the members' selector matches the gateway's pods too; set selectorLabels and gateway.selectorLabels to different values" -}}
{{- end -}}
{{- end }}
