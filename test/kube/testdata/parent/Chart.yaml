apiVersion: v2
name: parent
description: Uses its etcd dependency as the charts of APISIX and Milvus do
version: 1.0.0
dependencies:
  - name: etcd
    version: ">=0.0.0"
    condition: etcd.enabled
