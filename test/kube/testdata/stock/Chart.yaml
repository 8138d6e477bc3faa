apiVersion: v2
name: etcd
description: Stock etcd, laid out as Bitnami's chart does; with etcd 3.5, as its version 8 does
version: 1.0.0
