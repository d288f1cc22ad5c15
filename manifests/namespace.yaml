apiVersion: v1
kind: Namespace
metadata:
  name: flotilla-system
  labels:
    # The lower levels forbid hostPath volumes. No container here is privileged.
    pod-security.kubernetes.io/enforce: privileged
