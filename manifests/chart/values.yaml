image:
  repository: localhost/flotilla
  # Default: the chart's appVersion.
  tag: ""
imagePullSecrets: []

# Each grants the controllers the rights that the feature needs, and no others.
secrets: # Units that name a Kubernetes Secret of this namespace
  enabled: false
taints: # removesTaint
  enabled: false
reboots: # the cordon and the evictions before a node's reboot
  enabled: false

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}

controller:
  # One leads, one stands by.
  replicas: 2
  # Such as --honor-taints, --drain-on-cordon or --max-rebooting=2.
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  nodeSelector: {}
  tolerations: []
  resources:
    requests: { cpu: 100m, memory: 192Mi }

agent:
  # Such as --reboot-sentinel=/run/reboot-required.
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  nodeSelector: {}
  resources:
    requests: { cpu: 50m, memory: 160Mi }
