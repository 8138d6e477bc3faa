# Calico's etcd, under the names, address and paths of Calico's own manifest.
# To move from that manifest, see docs/migrating.md.
kind: DaemonSet
fullnameOverride: calico-etcd
namespaceOverride: kube-system
selectorLabels:
  k8s-app: calico-etcd

ports:
  client: 6666
  peer: 6667

# Calico is configured with http://10.96.232.136:6666.
service:
  name: calico-etcd
  clusterIP: 10.96.232.136
  portName: ""
tls:
  clients:
    enabled: false

persistence:
  hostPath: /var/etcd
  mountPath: /var/etcd
  subdirectory: calico-data
