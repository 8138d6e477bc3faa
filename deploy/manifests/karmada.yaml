# Rendered from deploy/profiles/karmada.yaml by `make manifests`. Do not edit.
---
# Source: autoetcd/templates/disruptionbudget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "etcd"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: etcd

---
# Source: autoetcd/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "etcd"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
---
# Source: autoetcd/templates/state.yaml
# The pods put their CAs here. It has no data field, so applying it again keeps them.
apiVersion: v1
kind: Secret
metadata:
  name: "etcd-ca"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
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
  name: "etcd-witness"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
---
# Source: autoetcd/templates/rbac.yaml
# The Nodes give the zones, and a DaemonSet its roster. Their names cannot be known here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: autoetcd:karmada-system:etcd
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: autoetcd:karmada-system:etcd
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: autoetcd:karmada-system:etcd
subjects:
  - kind: ServiceAccount
    name: "etcd"
    namespace: "karmada-system"

---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "etcd"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: ["etcd"]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["etcd-witness"]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["etcd-ca"]
    verbs: [get, update]
---
# Source: autoetcd/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "etcd"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "etcd"
subjects:
  - kind: ServiceAccount
    name: "etcd"
    namespace: "karmada-system"
---
# Source: autoetcd/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: "etcd-client"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
spec:
  type: ClusterIP
  selector:
    app: etcd
  ports:
    - port: 2379
      targetPort: 2379
      name: "etcd-client-port"
---
# Source: autoetcd/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: "etcd"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
spec:
  clusterIP: None
  # Members must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector:
    app: etcd
  ports:
    - port: 2379
      name: client
    - port: 2380
      name: "server"

---
# Source: autoetcd/templates/workload.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: "etcd"
  namespace: "karmada-system"
  labels:
    app: etcd
    app.kubernetes.io/instance: etcd
    app.kubernetes.io/name: autoetcd
spec:
  selector:
    matchLabels:
      app: etcd
  # Lets every node route to a restarted member before the next one stops.
  minReadySeconds: 5
  updateStrategy:
    type: RollingUpdate
    # With this, a pod that is deleted during a rollout comes back new.
    rollingUpdate: {partition: 0}
  replicas: 3
  serviceName: "etcd"
  # No member is ready without a quorum, so they must start together.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 8Gi
  template:
    metadata:
      labels:
        app: etcd
        app.kubernetes.io/instance: etcd
        app.kubernetes.io/name: autoetcd
    spec:
      serviceAccountName: "etcd"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 86400
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app: etcd
              topologyKey: kubernetes.io/hostname
            weight: 100
      tolerations:
      - operator: Exists
      containers:
        - name: etcd
          image: "localhost/autoetcd:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/autoetcd]
          args:
            - run
            - --advertise-client-urls=https://etcd-client.karmada-system.svc.cluster.local:2379
            - "--cert-file=/etc/karmada/pki/etcd-server.crt"
            - "--key-file=/etc/karmada/pki/etcd-server.key"
            - "--trusted-ca-file=/etc/karmada/pki/etcd-ca.crt"
            - --client-cert-auth=true
          env:
            - name: POD_REVISION
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['controller-revision-hash']
            - name: AUTOETCD_KUBE_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: AUTOETCD_CA_DIR
              value: "/etc/autoetcd/ca"
            - name: AUTOETCD_CERT_NAMES
              value: "etcd-client,etcd-client.karmada-system,etcd-client.karmada-system.svc,etcd-client.karmada-system.svc.cluster.local,etcd,etcd.karmada-system,etcd.karmada-system.svc,etcd.karmada-system.svc.cluster.local"
            - name: AUTOETCD_CLIENT_PORT
              value: "2379"
            - name: AUTOETCD_CLUSTER
              value: "default"
            - name: AUTOETCD_DATA_DIR
              value: "/var/lib/etcd"
            - name: AUTOETCD_KUBE_CA_SECRET
              value: "karmada-system/etcd-ca"
            - name: AUTOETCD_KUBE_STATEFULSET
              value: "karmada-system/etcd"
            - name: AUTOETCD_KUBE_WITNESS
              value: "karmada-system/etcd-witness"
            - name: AUTOETCD_MAX_VOTERS
              value: "5"
            - name: AUTOETCD_PEER_PORT
              value: "2380"
            - name: AUTOETCD_RECOVER_AFTER
              value: "5m"
            - name: AUTOETCD_REPLACE_AFTER
              value: "10m"
            - name: TMPDIR
              value: "/var/lib/etcd"
          ports:
            - name: client
              containerPort: 2379
            - name: "server"
              containerPort: 2380
            - name: status
              containerPort: 2381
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
          lifecycle:
            preStop:
              exec:
                command: [/usr/local/bin/autoetcd, pre-stop]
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
              mountPath: "/var/lib/etcd"
            - name: ca
              mountPath: /etc/autoetcd/ca
              readOnly: true
            - name: client-tls
              mountPath: "/etc/karmada/pki"
              readOnly: true
      volumes:
        - name: ca
          secret:
            secretName: "etcd-ca"
            defaultMode: 288 # 0440
        - name: client-tls
          secret:
            secretName: "karmada-cert-secret"
            defaultMode: 288 # 0440
            items:
              - key: "etcd-ca.crt"
                path: "etcd-ca.crt"
              - key: "etcd-server.crt"
                path: "etcd-server.crt"
              - key: "etcd-server.key"
                path: "etcd-server.key"
