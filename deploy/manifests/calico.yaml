# Rendered from deploy/profiles/calico.yaml by `make manifests`. Do not edit.
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "calico-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
---
# Source: autoetcd/templates/state.yaml
# The pods put their CAs here. It has no data field, so applying it again keeps them.
apiVersion: v1
kind: Secret
metadata:
  name: "calico-etcd-ca"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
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
  name: "calico-etcd-witness"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
---
# Source: autoetcd/templates/rbac.yaml
# The Nodes give the zones, and a DaemonSet its roster. Their names cannot be known here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: autoetcd:kube-system:calico-etcd
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: autoetcd:kube-system:calico-etcd
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: autoetcd:kube-system:calico-etcd
subjects:
  - kind: ServiceAccount
    name: "calico-etcd"
    namespace: "kube-system"

---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "calico-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: ["calico-etcd"]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["calico-etcd-witness"]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["calico-etcd-ca"]
    verbs: [get, update]
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "calico-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "calico-etcd"
subjects:
  - kind: ServiceAccount
    name: "calico-etcd"
    namespace: "kube-system"
---
# Source: autoetcd/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: "calico-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
spec:
  type: ClusterIP
  clusterIP: "10.96.232.136"
  selector:
    k8s-app: calico-etcd
  ports:
    - port: 6666
      targetPort: 6666

---
# Source: autoetcd/templates/workload.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "calico-etcd"
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: calico-etcd
    app.kubernetes.io/name: autoetcd
    k8s-app: calico-etcd
spec:
  selector:
    matchLabels:
      k8s-app: calico-etcd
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
        app.kubernetes.io/instance: calico-etcd
        app.kubernetes.io/name: autoetcd
        k8s-app: calico-etcd
    spec:
      serviceAccountName: "calico-etcd"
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
            - --listen-client-urls=http://0.0.0.0:6666
          env:
            - name: AUTOETCD_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: AUTOETCD_CA_DIR
              value: "/etc/autoetcd/ca"
            - name: AUTOETCD_CERT_NAMES
              value: "calico-etcd,calico-etcd.kube-system,calico-etcd.kube-system.svc,calico-etcd.kube-system.svc.cluster.local,10.96.232.136"
            - name: AUTOETCD_CLIENT_PORT
              value: "6666"
            - name: AUTOETCD_CLUSTER
              value: "default"
            - name: AUTOETCD_DATA_DIR
              value: "/var/etcd/calico-data"
            - name: AUTOETCD_KUBE_CA_SECRET
              value: "kube-system/calico-etcd-ca"
            - name: AUTOETCD_KUBE_DAEMONSET
              value: "kube-system/calico-etcd"
            - name: AUTOETCD_KUBE_WITNESS
              value: "kube-system/calico-etcd-witness"
            - name: AUTOETCD_MAX_VOTERS
              value: "5"
            - name: AUTOETCD_PEER_PORT
              value: "6667"
            - name: AUTOETCD_RECOVER_AFTER
              value: "5m"
            - name: AUTOETCD_REPLACE_AFTER
              value: "10m"
            - name: TMPDIR
              value: "/var/etcd"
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
              mountPath: "/var/etcd"
            - name: ca
              mountPath: /etc/autoetcd/ca
              readOnly: true
      volumes:
        - name: data
          hostPath:
            path: "/var/etcd"
            type: DirectoryOrCreate
        - name: ca
          secret:
            secretName: "calico-etcd-ca"
            defaultMode: 288 # 0440
