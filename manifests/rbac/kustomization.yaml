apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - controller.yaml
  - agent.yaml
  - agent-policy.yaml
  - people.yaml
configurations:
  - kustomizeconfig.yaml
