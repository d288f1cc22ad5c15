# Generated from src/crd by `npm run generate`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - units.yaml
  - revisions.yaml
  - machines.yaml
  - assignments.yaml
  - sources.yaml
