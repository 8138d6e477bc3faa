apiVersion: v2
name: etcd
description: autoetcd under the names and values of Bitnami's etcd chart
type: application
version: 0.1.0
appVersion: dev
home: https://github.com/autoetcd/autoetcd
keywords: [etcd]
