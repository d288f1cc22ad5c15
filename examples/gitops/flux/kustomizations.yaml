apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: flotilla
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./examples/gitops/flotilla
  interval: 10m
  prune: true
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: units
  namespace: flux-system
spec:
  dependsOn:
    - name: flotilla
  sourceRef: { kind: GitRepository, name: flux-system }
  path: ./examples/gitops/units/overlays/production
  interval: 10m
  prune: true
  # Ready only once systemd runs this commit's units.
  wait: true
  timeout: 10m
