apiVersion: v2
name: autoetcd
description: etcd that runs itself, as a StatefulSet or on the control-plane nodes
type: application
version: 0.1.0
appVersion: dev
home: https://github.com/autoetcd/autoetcd
keywords: [etcd]
