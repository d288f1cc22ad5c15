apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds
  - rbac
  - controller.yaml
  - agent.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: flotilla
