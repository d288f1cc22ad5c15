# Lets the controllers take a taint off a node, for removesTaint.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
