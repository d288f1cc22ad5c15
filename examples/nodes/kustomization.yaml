apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - containerd.yaml
  - sysctl.yaml
  - node-report.yaml
components:
  - ../../manifests/files-from
configMapGenerator:
  - name: node-report
    namespace: flotilla-system
    files: [node-report.env]
