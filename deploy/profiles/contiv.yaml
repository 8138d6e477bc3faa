# Contiv's etcd, its etcd proxy and its API proxy, under the names, ports and paths that
# Kubespray gave them. To move from those manifests, see docs/contiv.md first.
kind: DaemonSet
fullnameOverride: contiv-etcd
namespaceOverride: kube-system
selectorLabels:
  k8s-app: contiv-etcd

ports:
  client: 6666
  peer: 6667

# Contiv speaks v2 to http://127.0.0.1:6666, on masters and workers alike.
enableV2: true
loopback: 127.0.0.1
gateway:
  enabled: true
  name: contiv-etcd-proxy
  selectorLabels:
    k8s-app: contiv-etcd-proxy
tls:
  clients:
    enabled: false

persistence:
  hostPath: /var/lib/etcd/contiv-data
  mountPath: /var/lib/etcd/contiv-data

contivProxy:
  enabled: true
