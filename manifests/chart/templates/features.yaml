{{/* Generated from the other files of manifests/ by `npm run generate`. */}}
{{- if .Values.secrets.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flotilla-secrets
  namespace: {{ .Release.Namespace | quote }}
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
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: flotilla
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flotilla-secrets
subjects:
  - kind: ServiceAccount
    name: flotilla-controller
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- if .Values.taints.enabled }}
---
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
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- if .Values.reboots.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flotilla-reboots
  labels:
    app.kubernetes.io/part-of: flotilla
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flotilla-reboots
  labels:
    app.kubernetes.io/part-of: flotilla
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flotilla-reboots
subjects:
  - kind: ServiceAccount
    name: flotilla-controller
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
