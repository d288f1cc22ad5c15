# These roles cover every machine's objects; agent-policy.yaml confines each agent's writes to its own.
# The group flotilla:agents is for hosts that are no Kubernetes nodes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flotilla-agent
  namespace: flotilla-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-agent
rules:
  - apiGroups: [flotilla.dev]
    resources: [machines]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [flotilla.dev]
    resources: [assignments]
    verbs: [get, list, watch]
  - apiGroups: [flotilla.dev]
    resources: [machines/status, assignments/status]
    verbs: [update]
  - apiGroups: [flotilla.dev]
    resources: [revisions]
    verbs: [get]
  # The store's identity and format are read from its CRDs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [units.flotilla.dev, revisions.flotilla.dev, machines.flotilla.dev, assignments.flotilla.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flotilla-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flotilla-agent
subjects:
  - kind: ServiceAccount
    name: flotilla-agent
    namespace: flotilla-system
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: flotilla:agents
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flotilla-agent
  namespace: flotilla-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flotilla-agent
  namespace: flotilla-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flotilla-agent
subjects:
  - kind: ServiceAccount
    name: flotilla-agent
    namespace: flotilla-system
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: flotilla:agents
