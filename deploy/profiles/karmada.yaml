# Karmada's etcd, under the names and certificates of Karmada's own manifest.
# The data moves from a hostPath to volume claims: see docs/migrating.md first.
fullnameOverride: etcd
namespaceOverride: karmada-system
selectorLabels:
  app: etcd

service:
  name: etcd-client
  portName: etcd-client-port
  advertise: true
headlessService:
  peerPortName: server

tls:
  clients:
    existingSecret: karmada-cert-secret
    keys:
      ca: etcd-ca.crt
      cert: etcd-server.crt
      key: etcd-server.key
    mountPath: /etc/karmada/pki

persistence:
  mountPath: /var/lib/etcd

tolerations:
  - operator: Exists
