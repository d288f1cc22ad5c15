# Flotilla itself. In your own repository, point this at your copy of manifests/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../manifests
images:
  - name: localhost/flotilla
    newName: registry.example.com/flotilla
    newTag: 0.2.0
