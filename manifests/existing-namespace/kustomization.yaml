# Leaves the namespace out, so that it is neither relabelled nor deleted. It must allow hostPath volumes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: Namespace
      metadata:
        name: flotilla-system
