# StatefulSet: volume claims and the pod network.
# DaemonSet: one member on each selected node, with its network and disk.
kind: StatefulSet
# StatefulSet only. Changing it restarts no pod.
replicas: 3

# The workload's name, and the stem of the others. Default: RELEASE-autoetcd,
# or RELEASE if that contains "autoetcd".
fullnameOverride: ""
# Default: the release's namespace.
namespaceOverride: ""
clusterDomain: cluster.local

# A parent chart's values. These are honoured: imageRegistry, imagePullSecrets,
# storageClass and defaultStorageClass.
global: {}

image:
  # Takes the place of a registry that the repository names.
  registry: ""
  repository: localhost/autoetcd
  tag: dev
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The flags --cluster, --max-voters, --replace-after and --recover-after.
cluster: default
maxVoters: 5
replaceAfter: 10m
recoverAfter: 5m
# StatefulSet only: let each pod read its Node, for its zone. That takes a ClusterRole.
# Without it, the zone is the pod's own topology.kubernetes.io/zone label, if it has one.
zoneFromNode: true
# The flag --leader-zone.
leaderZone: ""
# Serve the v2 keys API too.
enableV2: false

# Default: 2379 and 2380; for a DaemonSet 12379 and 12380, clear of Kubernetes'
# own etcd. The status port is peer + 1.
ports: {}
  # client: 2379
  # peer: 2380

# DaemonSet only: 127.0.0.1, or ::1 if the nodes' addresses are IPv6. Members
# then serve clients there and on the node's address, and nowhere else.
loopback: ""

# A second DaemonSet, which forwards the loopback address to the members on
# every node that runs none. It needs loopback.
gateway:
  enabled: false
  # Default: NAME-gateway.
  name: ""
  # Replaces the labels that select its pods. Kubernetes refuses to change it later.
  selectorLabels: {}
  # Default: the nodes that the members' nodeSelector leaves out.
  nodeAffinity: {}
  # Where it remembers the members. Default: /var/lib/autoetcd/NAMESPACE/ and its name.
  hostPath: ""
  resources:
    requests:
      cpu: 10m
      memory: 32Mi

# A DaemonSet of Contiv's API proxy on the members' nodes. It needs loopback,
# enableV2 and plain clients, as in the Contiv profile.
contivProxy:
  enabled: false
  # Also the value of the label k8s-app, which selects its pods.
  name: contiv-api-proxy
  port: 10000
  netmaster: 127.0.0.1:9999
  # Holds auth_proxy_cert.pem and auth_proxy_key.pem, the same on every node.
  # It is mounted at /var/contiv.
  hostPath: /var/contiv
  # A Secret whose key "password" is the admin's password in a new store.
  # Default: generated into the file admin-password in hostPath.
  adminPasswordSecret: ""
  # More flags for `autoetcd proxy`, such as --ui-dir=/var/contiv/ui.
  extraArgs: []
  resources:
    requests:
      cpu: 50m
      memory: 64Mi

tls:
  # false is plain HTTP on every port.
  enabled: true
  # A Secret with ca.crt, ca.key, peer-ca.crt and peer-ca.key. Default: the
  # chart ships the empty Secret NAME-ca, and the pods fill it once.
  existingCASecret: ""
  # Names and IP addresses for the members' certificates, beside the Services'.
  extraNames: []
  clients:
    # false serves clients plain HTTP on all interfaces, unless loopback is set.
    # Peers keep their TLS.
    enabled: true
    # Ask clients for no certificate. They log in with the passwords of auth.
    serverOnly: false
    # Serve clients with your own certificate, and trust your own CA for them.
    # Only these three keys of the Secret are mounted.
    existingSecret: ""
    keys:
      ca: ca.crt
      cert: tls.crt
      key: tls.key
    mountPath: /etc/autoetcd/tls

# Turns etcd's auth on before any client is served, and keeps these users.
auth:
  enabled: false
  # Default: root logs in by certificate alone.
  rootPassword:
    secret: ""
    key: password
  # Without a password, a user is the common name of a certificate.
  users: []
    # - name: apisix
    #   password: {secret: apisix-etcd, key: password}
    #   readWrite: [/apisix]
    #   read: [/shared/]

# StatefulSet only. Only members reach the peer port.
networkPolicy:
  enabled: false
  # Who reaches the client port, and who the status port, as the `from` of an
  # ingress rule. Default: everyone.
  clients: []
  monitors: []

persistence:
  mountPath: /var/lib/autoetcd
  # The data directory within the volume. Default: its root.
  subdirectory: ""
  # DaemonSet only. Default: /var/lib/autoetcd/NAMESPACE/NAME.
  hostPath: ""
  # StatefulSet only. Kubernetes refuses to change these later.
  size: 8Gi
  # Default: the cluster's default class. "-" is no class.
  storageClass: ""
  accessModes: [ReadWriteOnce]
  labels: {}
  annotations: {}

backup:
  # s3://bucket/prefix, azblob://container/prefix, gs://bucket/prefix or file:///dir. Default: no backup.
  url: ""
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID or AZURE_STORAGE_KEY.
  # For a workload identity instead, see serviceAccount.annotations and podLabels.
  credentialsSecret: ""
  # A ConfigMap whose ca.crt signed the S3 server's certificate.
  caConfigMap: ""
  # A Secret with an age identity, which encrypts the backup. Keep a copy outside
  # this cluster: nothing can be restored without it.
  keySecret: ""
  keySecretKey: backup.key
  # For file://, the volume to mount at that directory, such as
  # {persistentVolumeClaim: {claimName: NAME}} with ReadWriteMany, or a hostPath.
  volume: {}
  # The flags --backup-retention, --backup-snapshot-every and --backup-verify-every.
  retention: 7d
  snapshotEvery: 1h
  verifyEvery: 24h

# The Service for clients.
service:
  # Default: NAME-client.
  name: ""
  type: ClusterIP
  # A fixed address, which also goes into the certificates.
  clusterIP: ""
  portName: client
  # Also list the peer port, which no member needs.
  withPeerPort: false
  # Members advertise the Service's name to clients instead of their own.
  advertise: false
  annotations: {}

# StatefulSet only: the Service by which members find each other.
headlessService:
  # Default: NAME. Kubernetes refuses to change it later.
  name: ""
  peerPortName: peer

# StatefulSet only: at most one pod is evicted at a time.
podDisruptionBudget:
  enabled: true

# A PodMonitor for the Prometheus Operator, whose CRDs must be installed.
podMonitor:
  enabled: false
  interval: 30s
  # Those by which your Prometheus selects it, such as {release: kube-prometheus-stack}.
  labels: {}

# The API server's own address, for clusters where Services do not work yet.
# Its certificate must name the host.
apiServer:
  host: ""
  port: 6443

serviceAccount:
  annotations: {}

# Replaces the labels that select the pods. Kubernetes refuses to change it later.
selectorLabels: {}
commonLabels: {}
podLabels: {}
podAnnotations: {}

# Default for a DaemonSet without node affinity: the control-plane nodes.
nodeSelector: {}
# Default for a DaemonSet: every taint.
tolerations: []
# Default for a DaemonSet: system-node-critical.
priorityClassName: ""
# StatefulSet only: preferred, required or none. affinity.podAntiAffinity wins.
podAntiAffinity: preferred
affinity: {}
topologySpreadConstraints: []

resources:
  requests:
    cpu: 100m
    memory: 128Mi

# Replaces the default: user and group 65532 for a StatefulSet, and root for a
# DaemonSet, because the kubelet does not change the owner of a hostPath.
podSecurityContext: {}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault

# Default: 60 for a DaemonSet. For a StatefulSet a day, which is how long a
# rollout waits for a voter that is down. A member itself stops within a minute.
terminationGracePeriodSeconds: 0
startupProbe:
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 300
livenessProbe:
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  periodSeconds: 2
  timeoutSeconds: 3
  failureThreshold: 3

# More flags for `autoetcd run`, stock etcd's included.
extraArgs: []
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
