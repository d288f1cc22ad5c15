apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
labels:
  - pairs:
      environment: production
patches:
  - target: { kind: Unit, name: web }
    patch: |
      - {op: replace, path: /spec/replicas, value: 3}
      - {op: add, path: /spec/placement, value: {spreadBy: [topology.kubernetes.io/zone]}}
