# For a kustomization of Units: filesFrom follows the names that configMapGenerator makes.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - name-reference.yaml
