# Lets Units use Kubernetes Secrets. Any Unit can then name any Secret of Flotilla's namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
