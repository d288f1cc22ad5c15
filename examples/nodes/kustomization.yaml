apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Flotilla's. It stands here because kustomize follows a generated name only within one namespace.
namespace: flotilla-system
resources:
  - containerd.yaml
  - sysctl.yaml
  - node-report.yaml
components:
  - ../../manifests/files-from
configMapGenerator:
  - name: node-report
    files: [node-report.env]
