apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flotilla-secrets
  namespace: flotilla-system
  labels:
    app.kubernetes.io/part-of: flotilla
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flotilla-secrets
  namespace: flotilla-system
  labels:
    app.kubernetes.io/part-of: flotilla
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flotilla-secrets
subjects:
  - kind: ServiceAccount
    name: flotilla-controller
    namespace: flotilla-system
