# Rendered from deploy/profiles/contiv.yaml by `make manifests`. Do not edit.
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "contiv-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "contiv-etcd-proxy"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
---
# Source: autoetcd/templates/state.yaml
# The pods put their CAs here. It has no data field, so applying it again keeps them.
apiVersion: v1
kind: Secret
metadata:
  name: "contiv-etcd-ca"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
  annotations:
    # The data outlives an uninstall, and its clients trust these CAs.
    helm.sh/resource-policy: keep
type: Opaque

---
# Source: autoetcd/templates/state.yaml
# The pods fill this once. It has no data field, so applying it again keeps theirs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: "contiv-etcd-witness"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
---
# Source: autoetcd/templates/rbac.yaml
# The Nodes give the zones, and a DaemonSet its roster. Their names cannot be known here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: autoetcd:kube-system:contiv-etcd
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
# Source: autoetcd/templates/rbac.yaml
# The Nodes give the zones, and a DaemonSet its roster. Their names cannot be known here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: autoetcd:kube-system:contiv-etcd-proxy
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: autoetcd:kube-system:contiv-etcd
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: autoetcd:kube-system:contiv-etcd
subjects:
  - kind: ServiceAccount
    name: "contiv-etcd"
    namespace: "kube-system"
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: autoetcd:kube-system:contiv-etcd-proxy
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: autoetcd:kube-system:contiv-etcd-proxy
subjects:
  - kind: ServiceAccount
    name: "contiv-etcd-proxy"
    namespace: "kube-system"

---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "contiv-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: ["contiv-etcd"]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["contiv-etcd-witness"]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["contiv-etcd-ca"]
    verbs: [get, update]
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "contiv-etcd-proxy"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: ["contiv-etcd"]
    verbs: [get]
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "contiv-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "contiv-etcd"
subjects:
  - kind: ServiceAccount
    name: "contiv-etcd"
    namespace: "kube-system"
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "contiv-etcd-proxy"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "contiv-etcd-proxy"
subjects:
  - kind: ServiceAccount
    name: "contiv-etcd-proxy"
    namespace: "kube-system"
---
# Source: autoetcd/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: "contiv-etcd-client"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
spec:
  type: ClusterIP
  selector:
    k8s-app: contiv-etcd
  ports:
    - port: 6666
      targetPort: 6666
      name: "client"

---
# Source: autoetcd/templates/contiv-proxy.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "contiv-api-proxy"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd-contiv-proxy
    k8s-app: contiv-api-proxy
spec:
  selector:
    matchLabels:
      k8s-app: "contiv-api-proxy"
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: contiv-etcd
        app.kubernetes.io/name: autoetcd-contiv-proxy
        k8s-app: contiv-api-proxy
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # No network policy can cut it off, and it finds the store and netmaster on loopback.
      hostNetwork: true
      dnsPolicy: Default
      securityContext:
        runAsUser: 0
        runAsGroup: 0
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
      containers:
        - name: contiv-api-proxy
          image: "localhost/autoetcd:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/autoetcd]
          args:
            - proxy
            - --listen-address=:10000
            - --tls-key-file=/var/contiv/auth_proxy_key.pem
            - --tls-certificate=/var/contiv/auth_proxy_cert.pem
            - --data-store-driver=etcd
            - --data-store-address=http://127.0.0.1:6666
            - "--netmaster-address=127.0.0.1:9999"
          env:
            # Logins and user management work without netmaster.
            - name: NO_NETMASTER_STARTUP_CHECK
              value: "1"
          ports:
            - name: https
              containerPort: 10000
          livenessProbe:
            httpGet:
              scheme: HTTPS
              path: /livez
              port: https
            failureThreshold: 6
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              scheme: HTTPS
              path: /readyz
              port: https
            failureThreshold: 3
            periodSeconds: 2
            timeoutSeconds: 3
          startupProbe:
            httpGet:
              scheme: HTTPS
              path: /livez
              port: https
            failureThreshold: 300
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # Writable, for a generated admin password.
            - name: var-contiv
              mountPath: /var/contiv
      volumes:
        - name: var-contiv
          hostPath:
            path: "/var/contiv"
            type: DirectoryOrCreate

---
# Source: autoetcd/templates/gateway.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "contiv-etcd-proxy"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd-gateway
    k8s-app: contiv-etcd-proxy
spec:
  selector:
    matchLabels:
      k8s-app: contiv-etcd-proxy
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
      maxSurge: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: contiv-etcd
        app.kubernetes.io/name: autoetcd-gateway
        k8s-app: contiv-etcd-proxy
    spec:
      serviceAccountName: "contiv-etcd-proxy"
      enableServiceLinks: false
      hostNetwork: true
      dnsPolicy: Default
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
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: node-role.kubernetes.io/control-plane
                    operator: DoesNotExist
      containers:
        - name: gateway
          image: "localhost/autoetcd:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/autoetcd]
          args:
            - gateway
            - --kube-daemonset=kube-system/contiv-etcd
            - --peer-port=6667
            - --cluster=default
            - --listen=127.0.0.1:6666
            - --data-dir=/var/lib/autoetcd
          # When a node changes its role, the scheduler holds the new pod until this port is free.
          ports:
            - name: client
              containerPort: 6666
          startupProbe:
            tcpSocket:
              host: "127.0.0.1"
              port: client
            periodSeconds: 2
            failureThreshold: 60
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: data
              mountPath: /var/lib/autoetcd
      volumes:
        - name: data
          hostPath:
            path: "/var/lib/autoetcd/kube-system/contiv-etcd-proxy"
            type: DirectoryOrCreate

---
# Source: autoetcd/templates/workload.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "contiv-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: contiv-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: contiv-etcd
spec:
  selector:
    matchLabels:
      k8s-app: contiv-etcd
  # Lets every node route to a restarted member before the next one stops.
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: contiv-etcd
        app.kubernetes.io/name: autoetcd
        k8s-app: contiv-etcd
    spec:
      serviceAccountName: "contiv-etcd"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      hostNetwork: true
      dnsPolicy: Default
      securityContext:
        runAsUser: 0
        runAsGroup: 0
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node-role.kubernetes.io/control-plane
                operator: Exists
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      containers:
        - name: etcd
          image: "localhost/autoetcd:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/autoetcd]
          args:
            - run
            - --listen-client-urls=http://$(NODE_IP):6666,http://127.0.0.1:6666
          env:
            - name: AUTOETCD_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: AUTOETCD_CA_DIR
              value: "/etc/autoetcd/ca"
            - name: AUTOETCD_CERT_NAMES
              value: "contiv-etcd-client,contiv-etcd-client.kube-system,contiv-etcd-client.kube-system.svc,contiv-etcd-client.kube-system.svc.cluster.local"
            - name: AUTOETCD_CLIENT_PORT
              value: "6666"
            - name: AUTOETCD_CLUSTER
              value: "default"
            - name: AUTOETCD_DATA_DIR
              value: "/var/lib/etcd/contiv-data"
            - name: AUTOETCD_ENABLE_V2
              value: "true"
            - name: AUTOETCD_KUBE_CA_SECRET
              value: "kube-system/contiv-etcd-ca"
            - name: AUTOETCD_KUBE_DAEMONSET
              value: "kube-system/contiv-etcd"
            - name: AUTOETCD_KUBE_WITNESS
              value: "kube-system/contiv-etcd-witness"
            - name: AUTOETCD_MAX_VOTERS
              value: "5"
            - name: AUTOETCD_PEER_PORT
              value: "6667"
            - name: AUTOETCD_RECOVER_AFTER
              value: "5m"
            - name: AUTOETCD_REPLACE_AFTER
              value: "10m"
            - name: TMPDIR
              value: "/var/lib/etcd/contiv-data"
          ports:
            - name: client
              containerPort: 6666
            - name: "peer"
              containerPort: 6667
            - name: status
              containerPort: 6668
          livenessProbe:
            httpGet:
              path: /livez
              port: status
            failureThreshold: 6
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: status
            failureThreshold: 3
            periodSeconds: 2
            timeoutSeconds: 3
          startupProbe:
            httpGet:
              path: /livez
              port: status
            failureThreshold: 300
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: data
              mountPath: "/var/lib/etcd/contiv-data"
            - name: ca
              mountPath: /etc/autoetcd/ca
              readOnly: true
      volumes:
        - name: data
          hostPath:
            path: "/var/lib/etcd/contiv-data"
            type: DirectoryOrCreate
        - name: ca
          secret:
            secretName: "contiv-etcd-ca"
            defaultMode: 288 # 0440
