dials: pods
etcd:
  enabled: true
  name: etcd
  replicaCount: 3
  pdb: {create: false}
  image: {pullPolicy: IfNotPresent}
  service: {type: ClusterIP, port: 2379, peerPort: 2380}
  auth:
    rbac: {create: false, enabled: false}
    token: {enabled: false}
  persistence: {enabled: true, storageClass: null, accessMode: ReadWriteOnce, size: 10Gi}
  autoCompactionMode: revision
  autoCompactionRetention: "1000"
  livenessProbe: {enabled: true, timeoutSeconds: 10}
  readinessProbe: {enabled: true, periodSeconds: 5, timeoutSeconds: 10}
  extraEnvVars:
    - {name: ETCD_QUOTA_BACKEND_BYTES, value: "4294967296"}
    - {name: ETCD_HEARTBEAT_INTERVAL, value: "500"}
    - {name: ETCD_ELECTION_TIMEOUT, value: "2500"}
