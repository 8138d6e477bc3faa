{{- if .Values.gateway.enabled -}}
{{- include "autoetcd.validateGateway" . -}}
{{- $name := include "autoetcd.gatewayName" . -}}
{{- $namespace := include "autoetcd.namespace" . -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "autoetcd.gatewayLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "autoetcd.gatewaySelectorLabels" . | nindent 6 }}
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
      maxSurge: 0
  template:
    metadata:
      labels:
        {{- include "autoetcd.gatewayLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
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
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          {{- include "autoetcd.gatewayNodeAffinity" . | nindent 10 }}
      containers:
        - name: gateway
          {{- include "autoetcd.program" . | nindent 10 }}
          args:
            - gateway
            - --kube-daemonset={{ $namespace }}/{{ include "autoetcd.name" . }}
            - --peer-port={{ include "autoetcd.peerPort" . }}
            - --cluster={{ .Values.cluster }}
            - --listen={{ include "autoetcd.loopback" . }}
            - --data-dir=/var/lib/autoetcd
          {{- if .Values.apiServer.host }}
          env:
            - name: KUBERNETES_SERVICE_HOST
              value: {{ quote .Values.apiServer.host }}
            - name: KUBERNETES_SERVICE_PORT
              value: {{ quote .Values.apiServer.port }}
          {{- end }}
          # When a node changes its role, the scheduler holds the new pod until this port is free.
          ports:
            - name: client
              containerPort: {{ include "autoetcd.clientPort" . }}
          startupProbe:
            tcpSocket:
              host: {{ quote .Values.loopback }}
              port: client
            periodSeconds: 2
            failureThreshold: 60
          {{- with .Values.gateway.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: data
              mountPath: /var/lib/autoetcd
      volumes:
        - name: data
          hostPath:
            path: {{ .Values.gateway.hostPath | default (printf "/var/lib/autoetcd/%s/%s" $namespace $name) | quote }}
            type: DirectoryOrCreate
{{- end }}
