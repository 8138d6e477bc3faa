{{- if .Values.contivProxy.enabled -}}
{{- include "autoetcd.validateContivProxy" . -}}
{{- $proxy := .Values.contivProxy -}}
{{- $members := include "autoetcd.scheduling" . | fromYaml -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ quote $proxy.name }}
  namespace: {{ include "autoetcd.namespace" . | quote }}
  labels:
    {{- include "autoetcd.contivProxyLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      k8s-app: {{ quote $proxy.name }}
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
  template:
    metadata:
      labels:
        {{- include "autoetcd.contivProxyLabels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # No network policy can cut it off, and it finds the store and netmaster on loopback.
      hostNetwork: true
      dnsPolicy: Default
      {{- with include "autoetcd.imagePullSecrets" . }}
      imagePullSecrets:
        {{- nindent 8 . }}
      {{- end }}
      securityContext:
        runAsUser: 0
        runAsGroup: 0
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      {{- with $members.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with dig "affinity" "nodeAffinity" "" $members }}
      affinity:
        nodeAffinity:
          {{- toYaml . | nindent 10 }}
      {{- end }}
      containers:
        - name: contiv-api-proxy
          {{- include "autoetcd.program" . | nindent 10 }}
          args:
            - proxy
            - --listen-address=:{{ int $proxy.port }}
            - --tls-key-file=/var/contiv/auth_proxy_key.pem
            - --tls-certificate=/var/contiv/auth_proxy_cert.pem
            - --data-store-driver=etcd
            - --data-store-address=http://{{ include "autoetcd.loopback" . }}
            - {{ printf "--netmaster-address=%s" $proxy.netmaster | quote }}
            {{- range $proxy.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # Logins and user management work without netmaster.
            - name: NO_NETMASTER_STARTUP_CHECK
              value: "1"
            {{- with $proxy.adminPasswordSecret }}
            - name: AUTOETCD_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: password
            {{- end }}
          ports:
            - name: https
              containerPort: {{ int $proxy.port }}
          {{- range $probe, $path := dict "startupProbe" "/livez" "livenessProbe" "/livez" "readinessProbe" "/readyz" }}
          {{ $probe }}:
            httpGet:
              scheme: HTTPS
              path: {{ $path }}
              port: https
            {{- with get $.Values $probe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          {{- with $proxy.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # Writable, for a generated admin password.
            - name: var-contiv
              mountPath: /var/contiv
      volumes:
        - name: var-contiv
          hostPath:
            path: {{ quote $proxy.hostPath }}
            type: DirectoryOrCreate
{{- end }}
