{{/* Bitnami's values, as those of autoetcd's chart. */}}
{{- define "etcd.values" -}}
{{- $name := include "etcd.fullname" . -}}
{{- $running := (lookup "apps/v1" "StatefulSet" .Release.Namespace $name).spec | default dict -}}
{{- $service := .Values.service -}}
{{- $rbac := .Values.auth.rbac -}}
fullnameOverride: {{ quote $name }}
replicas: {{ int .Values.replicaCount }}
maxVoters: 256
zoneFromNode: false
image: {{ omit .Values.image "pullSecrets" "debug" | toJson }}
imagePullSecrets: {{ .Values.image.pullSecrets | default list | toJson }}
{{- $labels := dict "app.kubernetes.io/name" (.Values.nameOverride | default .Chart.Name) "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/component" "etcd" }}
selectorLabels: {{ coalesce .Values.selectorLabels ($running.selector).matchLabels $labels | toJson }}

ports:
  client: {{ include "etcd.clientPort" . }}
  peer: {{ coalesce ($service.ports).peer $service.peerPort 2380 | int }}
service:
  name: {{ quote $name }}
  type: {{ $service.type }}
  clusterIP: {{ $service.clusterIP | default "" | quote }}
  annotations: {{ $service.annotations | default dict | toJson }}
  withPeerPort: true
headlessService:
  name: {{ $name }}-headless
tls: {enabled: false, clients: {enabled: false}}
networkPolicy:
  enabled: {{ .Values.networkPolicy.enabled }}
  {{- if not .Values.networkPolicy.allowExternal }}
  clients: [{podSelector: {matchLabels: { {{- $name }}-client: "true"}}}]
  {{- end }}
podDisruptionBudget: {enabled: {{ .Values.pdb.create }}}

{{- if include "etcd.authEnabled" . }}
auth:
  enabled: true
  rootPassword:
    secret: {{ $rbac.existingSecret | default $name | quote }}
    key: {{ and $rbac.existingSecret $rbac.existingSecretPasswordKey | default "etcd-root-password" | quote }}
{{- end }}

{{- with .Values.persistence }}
{{- $claim := ($running.volumeClaimTemplates | default (list dict) | first).metadata }}
persistence:
  mountPath: /bitnami/etcd
  subdirectory: data
  size: {{ quote .size }}
  storageClass: {{ .storageClass | default "" | quote }}
  accessModes: {{ .accessModes | default (list (.accessMode | default "ReadWriteOnce")) | toJson }}
  labels: {{ merge dict (.labels | default dict) (($claim).labels | default dict) | toJson }}
  annotations: {{ merge dict (.annotations | default dict) (($claim).annotations | default dict) | toJson }}
{{- end }}

podAntiAffinity: {{ get (dict "soft" "preferred" "hard" "required") .Values.podAntiAffinityPreset | default "none" }}
podSecurityContext:
  {{- if .Values.podSecurityContext.enabled }}
  {{- merge (omit .Values.podSecurityContext "enabled") (dict "runAsUser" 1001 "runAsNonRoot" true "fsGroupChangePolicy" "OnRootMismatch") | toYaml | nindent 2 }}
  {{- else }}
  runAsNonRoot: true
  {{- end }}
{{- if .Values.containerSecurityContext.enabled }}
securityContext: {{ omit .Values.containerSecurityContext "enabled" | toJson }}
{{- end }}
{{- range $probe, $timings := pick .Values "startupProbe" "livenessProbe" "readinessProbe" }}
{{ $probe }}: {{ omit $timings "enabled" | toJson }}
{{- end }}

{{- /* These mean the same in both. Bitnami's chart takes templates in them. */}}
{{ tpl (pick .Values "global" "clusterDomain" "commonLabels" "podLabels" "podAnnotations" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" "resources" | toYaml) . }}

extraEnv: {{ include "etcd.env" . }}
extraEnvFrom:
  {{- with .Values.extraEnvVarsCM }}
  - configMapRef: {name: {{ tpl . $ | quote }}}
  {{- end }}
  {{- with .Values.extraEnvVarsSecret }}
  - secretRef: {name: {{ tpl . $ | quote }}}
  {{- end }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- if include "etcd.usesJWT" . }}
{{- $volumes = append $volumes (dict "name" "etcd-jwt-token" "secret" (dict "secretName" (include "etcd.tokenSecret" .) "defaultMode" 288)) }}
{{- $mounts = append $mounts (dict "name" "etcd-jwt-token" "mountPath" "/opt/bitnami/etcd/certs/token" "readOnly" true) }}
{{- end }}
{{ tpl (dict "extraVolumes" $volumes "extraVolumeMounts" $mounts | toYaml) . }}
{{- end }}

{{- define "etcd.clientPort" -}}
{{- coalesce (.Values.service.ports).client .Values.service.port 2379 | int -}}
{{- end }}

{{/* A JSON list. extraEnvVars replace ours of the same name. */}}
{{- define "etcd.env" -}}
{{- $name := include "etcd.fullname" . -}}
{{- $domain := printf "%s.svc.%s:%s" .Release.Namespace .Values.clusterDomain (include "etcd.clientPort" .) -}}
{{- $retention := .Values.autoCompactionRetention | default "0" -}}
{{- $ours := dict
  "ETCD_ADVERTISE_CLIENT_URLS" (printf "http://$(MY_POD_NAME).%s-headless.%s,http://%s.%s" $name $domain $name $domain)
  "ETCD_AUTO_COMPACTION_MODE" .Values.autoCompactionMode
  "ETCD_AUTO_COMPACTION_RETENTION" (ternary $retention (int64 $retention | toString) (kindIs "string" $retention))
  "ETCD_LOG_LEVEL" .Values.logLevel
-}}
{{- if include "etcd.usesJWT" . -}}
  {{- $token := .Values.auth.token -}}
  {{- $_ := set $ours "ETCD_AUTH_TOKEN" (printf "jwt,priv-key=/opt/bitnami/etcd/certs/token/%s,sign-method=%s,ttl=%s" $token.privateKey.filename $token.signMethod $token.ttl) -}}
{{- end -}}
{{- $given := tpl (.Values.extraEnvVars | default list | toYaml) . | fromYamlArray -}}
{{- range $given -}}
  {{- $_ := unset $ours .name -}}
{{- end -}}
{{- $env := list (dict "name" "MY_POD_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name"))) -}}
{{- range $variable, $value := $ours -}}
  {{- if $value -}}
    {{- $env = append $env (dict "name" $variable "value" $value) -}}
  {{- end -}}
{{- end -}}
{{- concat $env $given | toJson -}}
{{- end }}
