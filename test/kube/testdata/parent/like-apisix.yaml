dials: service
global:
  imagePullSecrets: []
etcd:
  enabled: true
  prefix: /apisix
  timeout: 30
  replicaCount: 3
  service: {port: 2379}
  auth:
    rbac: {create: false, rootPassword: ""}
    tls: {enabled: false, existingSecret: "", certFilename: "", certKeyFilename: "", verify: true, sni: ""}
  autoCompactionMode: periodic
  autoCompactionRetention: 1h
  containerSecurityContext: {enabled: false}
  # Each put of the tests' load logs in.
  extraEnvVars: [{name: ETCD_BCRYPT_COST, value: "4"}]
