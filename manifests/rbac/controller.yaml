apiVersion: v1
kind: ServiceAccount
metadata:
  name: flotilla-controller
  namespace: flotilla-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-controller
rules:
  # It writes the specs of Units, Machines and Sources only for a user: in git sync, and behind fleet's API.
  - apiGroups: [flotilla.dev]
    resources: [units, machines, sources, assignments]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [flotilla.dev]
    resources: [revisions]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [flotilla.dev]
    resources: [units/status, machines/status, sources/status]
    verbs: [update]
  # For agents that reach the store through it.
  - apiGroups: [flotilla.dev]
    resources: [assignments/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # For Services that name a Unit.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # The store's identity and format are read from its CRDs.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [units.flotilla.dev, revisions.flotilla.dev, machines.flotilla.dev, assignments.flotilla.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flotilla-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flotilla-controller
subjects:
  - kind: ServiceAccount
    name: flotilla-controller
    namespace: flotilla-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flotilla-controller
  namespace: flotilla-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  # For filesFrom.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # To tell an agent's pod that cannot start from a host that is down.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flotilla-controller
  namespace: flotilla-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flotilla-controller
subjects:
  - kind: ServiceAccount
    name: flotilla-controller
    namespace: flotilla-system
