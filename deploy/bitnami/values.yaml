# Bitnami's values, with its defaults. values.schema.json lists all that are
# honoured; any other fails the render.
nameOverride: ""
fullnameOverride: ""
clusterDomain: cluster.local
replicaCount: 1

image:
  registry: ""
  repository: localhost/autoetcd
  tag: dev
  pullPolicy: IfNotPresent

service:
  type: ClusterIP

auth:
  rbac:
    create: true
    # Default: the one that the Secret NAME has, else a random one.
    rootPassword: ""
    existingSecret: ""
    existingSecretPasswordKey: ""
  token:
    enabled: true
    type: jwt
    signMethod: RS256
    ttl: 10m
    privateKey:
      filename: jwt-token.pem
      existingSecret: ""

# Default: history is kept.
autoCompactionMode: ""
autoCompactionRetention: ""
logLevel: ""

persistence:
  size: 8Gi

pdb:
  create: true

networkPolicy:
  enabled: true
  # false admits only the pods that have the label NAME-client: "true".
  allowExternal: true

podSecurityContext:
  enabled: true
  fsGroup: 1001
containerSecurityContext:
  enabled: true
  runAsUser: 1001
  runAsGroup: 1001

podAntiAffinityPreset: soft

# Not Bitnami's. Default: the running StatefulSet's selector, else that of
# Bitnami's 9.0 and later. Set it where Helm cannot look, as under Argo CD.
selectorLabels: {}

# Not Bitnami's: values of autoetcd's own chart, such as backup or auth.users.
# They win over the translated ones.
autoetcd: {}
