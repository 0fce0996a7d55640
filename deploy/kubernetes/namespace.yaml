apiVersion: v1
kind: Namespace
metadata:
  name: sixlayer
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# It has no rights. An agreement's page gives the RBAC for collecting from this cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sixlayer
