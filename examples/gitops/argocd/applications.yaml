# Argo CD also needs the health check in manifests/argocd/argocd-cm.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: flotilla
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/infrastructure.git
    targetRevision: main
    path: examples/gitops/flotilla
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: units
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/infrastructure.git
    targetRevision: main
    path: examples/gitops/units/overlays/production
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [ServerSideApply=true]
    # Until the first application has installed the CRDs.
    retry: { limit: 10 }
