{{/* A StatefulSet's pods cannot be created if its name exceeds 52 characters. */}}
{{- define "autoetcd.name" -}}
{{- $name := ternary .Release.Name (printf "%s-autoetcd" .Release.Name) (contains "autoetcd" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 52 | trimAll "-" -}}
{{- end }}

{{- define "autoetcd.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace -}}
{{- end }}

{{- define "autoetcd.serviceName" -}}
{{- .Values.service.name | default (printf "%s-client" (include "autoetcd.name" .)) -}}
{{- end }}

{{- define "autoetcd.headlessName" -}}
{{- .Values.headlessService.name | default (include "autoetcd.name" .) -}}
{{- end }}

{{- define "autoetcd.caSecret" -}}
{{- .Values.tls.existingCASecret | default (printf "%s-ca" (include "autoetcd.name" .)) -}}
{{- end }}

{{- define "autoetcd.clientPort" -}}
{{- .Values.ports.client | default (ternary 12379 2379 (eq .Values.kind "DaemonSet")) | int -}}
{{- end }}

{{- define "autoetcd.peerPort" -}}
{{- .Values.ports.peer | default (ternary 12380 2380 (eq .Values.kind "DaemonSet")) | int -}}
{{- end }}

{{- define "autoetcd.clientScheme" -}}
{{- ternary "https" "http" (and .Values.tls.enabled .Values.tls.clients.enabled) -}}
{{- end }}

{{- define "autoetcd.loopback" -}}
{{ ternary "[::1]" .Values.loopback (contains ":" .Values.loopback) }}:{{ include "autoetcd.clientPort" . }}
{{- end }}

{{- define "autoetcd.serviceURL" -}}
{{ include "autoetcd.clientScheme" . }}://{{ include "autoetcd.serviceName" . }}.{{ include "autoetcd.namespace" . }}.svc.{{ .Values.clusterDomain }}:{{ include "autoetcd.clientPort" . }}
{{- end }}

{{/* No label holds a version, so a new chart alone restarts no pod. */}}
{{- define "autoetcd.standardLabels" -}}
app.kubernetes.io/name: autoetcd
app.kubernetes.io/instance: {{ include "autoetcd.name" . | quote }}
{{- end }}

{{- define "autoetcd.selectorLabels" -}}
{{- .Values.selectorLabels | default (include "autoetcd.standardLabels" . | fromYaml) | toYaml -}}
{{- end }}

{{- define "autoetcd.labels" -}}
{{- merge (include "autoetcd.selectorLabels" . | fromYaml) (.Values.commonLabels | default dict) (include "autoetcd.standardLabels" . | fromYaml) | toYaml -}}
{{- end }}

{{/* Takes a list of the root context and the object's name. */}}
{{- define "autoetcd.metadata" -}}
name: {{ last . | quote }}
namespace: {{ include "autoetcd.namespace" (first .) | quote }}
labels:
  {{- include "autoetcd.labels" (first .) | nindent 2 }}
{{- end }}

{{/* Every name under which clients may reach a member through a Service. */}}
{{- define "autoetcd.certNames" -}}
{{- $namespace := include "autoetcd.namespace" . -}}
{{- $services := list (include "autoetcd.serviceName" .) -}}
{{- if eq .Values.kind "StatefulSet" -}}
  {{- $services = append $services (include "autoetcd.headlessName" .) -}}
{{- end -}}
{{- $names := list -}}
{{- range $services -}}
  {{- $short := printf "%s.%s" . $namespace -}}
  {{- $names = concat $names (list . $short (printf "%s.svc" $short) (printf "%s.svc.%s" $short $.Values.clusterDomain)) -}}
{{- end -}}
{{- concat $names (list .Values.service.clusterIP) .Values.tls.extraNames | compact | uniq | join "," -}}
{{- end }}

{{/* Mistakes that span several values, which the schema would report obscurely. */}}
{{- define "autoetcd.validate" -}}
{{- $name := include "autoetcd.name" . -}}
{{- $client := include "autoetcd.clientPort" . | int -}}
{{- $peer := include "autoetcd.peerPort" . | int -}}
{{- if not (regexMatch "^[a-z]" $name) -}}
  {{- fail (printf "%s cannot name a Service; set fullnameOverride to a name that starts with a letter" $name) -}}
{{- end -}}
{{- if and (ge $client $peer) (le $client (add $peer 1)) -}}
  {{- fail (printf "ports.client %d overlaps the peer and status ports, %d and %d; move ports.client or ports.peer" $client $peer (add $peer 1)) -}}
{{- end -}}
{{- if eq .Values.kind "StatefulSet" -}}
  {{- if .Values.persistence.hostPath -}}
    {{- fail "persistence.hostPath needs kind: DaemonSet, since a StatefulSet's pod may move away from its data; bind its claim to a local PersistentVolume instead" -}}
  {{- end -}}
  {{- if or .Values.loopback .Values.gateway.enabled -}}
    {{- fail "loopback and gateway.enabled need kind: DaemonSet, whose members use their nodes' network" -}}
  {{- end -}}
  {{- if eq (include "autoetcd.headlessName" .) (include "autoetcd.serviceName" .) -}}
    {{- fail (printf "service.name %s is taken by the headless Service; choose another" (include "autoetcd.serviceName" .)) -}}
  {{- end -}}
{{- else if (.Values.networkPolicy).enabled -}}
  {{- fail "networkPolicy.enabled needs kind: StatefulSet, since no policy applies to the nodes' network" -}}
{{- end -}}
{{- include "autoetcd.validateAuth" . -}}
{{- include "autoetcd.validateBackup" . -}}
{{- if and .Values.tls.existingCASecret (not .Values.tls.enabled) -}}
  {{- fail "tls.existingCASecret needs tls.enabled: true" -}}
{{- end -}}
{{- if and .Values.tls.clients.existingSecret (eq (include "autoetcd.clientScheme" .) "http") -}}
  {{- fail "tls.clients.existingSecret needs tls.enabled: true and tls.clients.enabled: true" -}}
{{- end -}}
{{- end }}
