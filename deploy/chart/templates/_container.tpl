{{/* Stock etcd's flags. */}}
{{- define "autoetcd.args" -}}
{{- $clients := .Values.tls.clients -}}
- run
{{- if .Values.loopback }}
{{- $scheme := include "autoetcd.clientScheme" . }}
{{- $node := ternary "[$(NODE_IP)]" "$(NODE_IP)" (contains ":" .Values.loopback) }}
- --listen-client-urls={{ $scheme }}://{{ $node }}:{{ include "autoetcd.clientPort" . }},{{ $scheme }}://{{ include "autoetcd.loopback" . }}
{{- else if not $clients.enabled }}
- --listen-client-urls=http://0.0.0.0:{{ include "autoetcd.clientPort" . }}
{{- end }}
{{- if .Values.service.advertise }}
- --advertise-client-urls={{ include "autoetcd.serviceURL" . }}
{{- end }}
{{- if $clients.existingSecret }}
- {{ printf "--cert-file=%s/%s" $clients.mountPath $clients.keys.cert | quote }}
- {{ printf "--key-file=%s/%s" $clients.mountPath $clients.keys.key | quote }}
- {{ printf "--trusted-ca-file=%s/%s" $clients.mountPath $clients.keys.ca | quote }}
- --client-cert-auth=true
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* Our own settings are variables, so that `kubectl exec` inherits them.
TMPDIR is on the data volume, since an emptyDir would block `kubectl drain`. */}}
{{- define "autoetcd.env" -}}
{{- $namespace := include "autoetcd.namespace" . -}}
{{- $workload := printf "%s/%s" $namespace (include "autoetcd.name" .) -}}
{{- $env := dict
  (printf "AUTOETCD_KUBE_%s" (upper .Values.kind)) $workload
  "AUTOETCD_KUBE_WITNESS" (printf "%s-witness" $workload)
  "AUTOETCD_CLUSTER" .Values.cluster
  "AUTOETCD_DATA_DIR" (printf "%s/%s" .Values.persistence.mountPath .Values.persistence.subdirectory | clean)
  "AUTOETCD_CLIENT_PORT" (include "autoetcd.clientPort" .)
  "AUTOETCD_PEER_PORT" (include "autoetcd.peerPort" .)
  "AUTOETCD_MAX_VOTERS" .Values.maxVoters
  "AUTOETCD_REPLACE_AFTER" .Values.replaceAfter
  "AUTOETCD_RECOVER_AFTER" .Values.recoverAfter
  "TMPDIR" .Values.persistence.mountPath
-}}
{{- $env = merge $env (include "autoetcd.backupEnv" . | fromYaml) -}}
{{- if .Values.tls.enabled -}}
  {{- $_ := set $env "AUTOETCD_CA_DIR" "/etc/autoetcd/ca" -}}
  {{- $_ = set $env "AUTOETCD_KUBE_CA_SECRET" (printf "%s/%s" $namespace (include "autoetcd.caSecret" .)) -}}
  {{- $_ = set $env "AUTOETCD_CERT_NAMES" (include "autoetcd.certNames" .) -}}
{{- else -}}
  {{- $_ := set $env "AUTOETCD_INSECURE" "true" -}}
{{- end -}}
{{- if (.Values.auth).enabled -}}
  {{- $_ := set $env "AUTOETCD_AUTH_FILE" "/etc/autoetcd/auth/Users.yaml" -}}
{{- end -}}
{{- if .Values.tls.clients.serverOnly -}}
  {{- $_ := set $env "AUTOETCD_SERVER_ONLY_TLS" "true" -}}
{{- end -}}
{{- with .Values.leaderZone -}}
  {{- $_ := set $env "AUTOETCD_LEADER_ZONE" . -}}
{{- end -}}
{{- if .Values.enableV2 -}}
  {{- $_ := set $env "AUTOETCD_ENABLE_V2" "true" -}}
{{- end -}}
{{- if .Values.apiServer.host -}}
  {{- $_ := set $env "KUBERNETES_SERVICE_HOST" .Values.apiServer.host -}}
  {{- $_ = set $env "KUBERNETES_SERVICE_PORT" .Values.apiServer.port -}}
{{- end -}}
{{- $given := dict -}}
{{- range .Values.extraEnv -}}
  {{- $_ := set $given .name true -}}
{{- end -}}
{{- /* Server-side apply refuses a name twice, so extraEnv replaces ours. */ -}}
{{- range $name, $needed := dict "AUTOETCD_ADDRESS" (eq .Values.kind "DaemonSet") "NODE_IP" .Values.loopback }}
{{- if and $needed (not (hasKey $given $name)) }}
- name: {{ $name }}
  valueFrom:
    fieldRef:
      fieldPath: status.hostIP
{{- end }}
{{- end }}
{{- if eq .Values.kind "StatefulSet" }}
- name: POD_REVISION
  valueFrom:
    fieldRef:
      fieldPath: metadata.labels['controller-revision-hash']
{{- $zone := ternary "AUTOETCD_KUBE_NODE" "AUTOETCD_ZONE" (not (not .Values.zoneFromNode)) }}
{{- if not (hasKey $given $zone) }}
- name: {{ $zone }}
  valueFrom:
    fieldRef:
      fieldPath: {{ if .Values.zoneFromNode }}spec.nodeName{{ else }}metadata.labels['topology.kubernetes.io/zone']{{ end }}
{{- end }}
{{- end }}
{{- range $name, $value := $env }}
{{- if not (hasKey $given $name) }}
- name: {{ $name }}
  value: {{ quote $value }}
{{- end }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "autoetcd.program" -}}
image: {{ include "autoetcd.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [/usr/local/bin/autoetcd]
{{- end }}

{{- define "autoetcd.container" -}}
{{- $peer := include "autoetcd.peerPort" . | int -}}
name: etcd
{{ include "autoetcd.program" . }}
args:
  {{- include "autoetcd.args" . | nindent 2 }}
env:
  {{- include "autoetcd.env" . | trim | nindent 2 }}
{{- if or .Values.backup.credentialsSecret .Values.extraEnvFrom }}
envFrom:
  {{- with .Values.backup.credentialsSecret }}
  - secretRef:
      name: {{ quote . }}
  {{- end }}
  {{- with .Values.extraEnvFrom }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
ports:
  - name: client
    containerPort: {{ include "autoetcd.clientPort" . }}
  - name: {{ .Values.headlessService.peerPortName | quote }}
    containerPort: {{ $peer }}
  - name: status
    containerPort: {{ add $peer 1 }}
{{- range $probe, $path := dict "startupProbe" "/livez" "livenessProbe" "/livez" "readinessProbe" "/readyz" }}
{{ $probe }}:
  httpGet:
    path: {{ $path }}
    port: status
  {{- with get $.Values $probe }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- if eq .Values.kind "StatefulSet" }}
{{- /* A StatefulSet's rollout does not wait for a pod with a lower ordinal. A DaemonSet's waits for any. */}}
lifecycle:
  preStop:
    exec:
      command: [/usr/local/bin/autoetcd, pre-stop]
{{- end }}
{{- with .Values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.securityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - name: data
    mountPath: {{ .Values.persistence.mountPath | quote }}
  {{- if .Values.tls.enabled }}
  - name: ca
    mountPath: /etc/autoetcd/ca
    readOnly: true
  {{- end }}
  {{- if .Values.tls.clients.existingSecret }}
  - name: client-tls
    mountPath: {{ .Values.tls.clients.mountPath | quote }}
    readOnly: true
  {{- end }}
  {{- if (.Values.auth).enabled }}
  - name: auth
    mountPath: /etc/autoetcd/auth
    readOnly: true
  {{- end }}
  {{- with include "autoetcd.backupMounts" . | trim }}
  {{- nindent 2 . }}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
