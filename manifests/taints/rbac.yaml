apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-taints
  labels:
    app.kubernetes.io/part-of: flotilla
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flotilla-taints
  labels:
    app.kubernetes.io/part-of: flotilla
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flotilla-taints
subjects:
  - kind: ServiceAccount
    name: flotilla-controller
    namespace: flotilla-system
