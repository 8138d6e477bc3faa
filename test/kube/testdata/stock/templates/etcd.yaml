{{- $name := printf "%s-etcd" .Release.Name -}}
{{- $domain := printf "%s-headless.%s.svc.cluster.local" $name .Release.Namespace -}}
{{- $old := eq .Values.image.tag "3.5" -}}
{{- $labels := dict "app.kubernetes.io/name" "etcd" "app.kubernetes.io/instance" .Release.Name -}}
{{- if not $old }}{{ $_ := set $labels "app.kubernetes.io/component" "etcd" }}{{ end -}}
{{- $members := list -}}
{{- range until (int .Values.replicaCount) -}}
  {{- $members = append $members (printf "%s-%d=http://%s-%d.%s:2380" $name . $name . $domain) -}}
{{- end -}}
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}}
data: {etcd-root-password: {{ randAlphaNum 10 | b64enc | quote }}}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-jwt-token}
data: {jwt-token.pem: {{ genPrivateKey "rsa" | b64enc | quote }}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {{ toJson $labels }}
  ports: [{name: client, port: 2379, targetPort: client}, {name: peer, port: 2380, targetPort: peer}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-headless}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ toJson $labels }}
  ports: [{name: client, port: 2379, targetPort: client}, {name: peer, port: 2380, targetPort: peer}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}}
spec:
  replicas: {{ .Values.replicaCount }}
  serviceName: {{ $name }}-headless
  podManagementPolicy: Parallel
  selector: {matchLabels: {{ toJson $labels }}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}
  template:
    metadata: {labels: {{ toJson $labels }}}
    spec:
      serviceAccountName: default
      automountServiceAccountToken: false
      securityContext: {fsGroup: 1001}
      volumes:
        - name: etcd-jwt-token
          secret: {secretName: {{ $name }}-jwt-token, defaultMode: 256}
      containers:
        - name: etcd
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          securityContext: {runAsUser: 1001, runAsGroup: {{ ternary 0 1001 $old }}}
          ports: [{name: client, containerPort: 2379}, {name: peer, containerPort: 2380}]
          readinessProbe: {httpGet: {path: /health, port: 2379}, periodSeconds: 2, timeoutSeconds: 5}
          {{- if $old }}
          lifecycle: {preStop: {exec: {command: [/opt/bitnami/scripts/etcd/prestop.sh]}}}
          {{- end }}
          volumeMounts:
            - {name: data, mountPath: /bitnami/etcd}
            - {name: etcd-jwt-token, mountPath: /opt/bitnami/etcd/certs/token/}
          env:
            - {name: MY_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: ETCD_NAME, value: $(MY_POD_NAME)}
            - {name: ETCD_BCRYPT_COST, value: "4"}
            - {name: ETCD_DATA_DIR, value: /bitnami/etcd/data}
            - {name: ETCD_AUTH_TOKEN, value: "jwt,priv-key=/opt/bitnami/etcd/certs/token/jwt-token.pem,sign-method=RS256,ttl=10m"}
            - {name: ETCD_LISTEN_CLIENT_URLS, value: "http://0.0.0.0:2379"}
            - {name: ETCD_LISTEN_PEER_URLS, value: "http://0.0.0.0:2380"}
            - {name: ETCD_ADVERTISE_CLIENT_URLS, value: "http://$(MY_POD_NAME).{{ $domain }}:2379"}
            - {name: ETCD_INITIAL_ADVERTISE_PEER_URLS, value: "http://$(MY_POD_NAME).{{ $domain }}:2380"}
            - {name: ETCD_INITIAL_CLUSTER_TOKEN, value: etcd-cluster-k8s}
            - {name: ETCD_INITIAL_CLUSTER, value: {{ join "," $members | quote }}}
