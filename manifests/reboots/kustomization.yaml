# Lets the controllers cordon a node and evict its pods, for a reboot.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
