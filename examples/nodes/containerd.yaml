# Tunes each node's containerd, and gives it a registry mirror. docs/nodes.md explains it.
#
#   kubectl apply -k examples/nodes
#   kubectl delete -k examples/nodes      every node is as it was
#
# Nodes that register with --register-with-taints=example.com/untuned:NoSchedule take pods only afterwards.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: containerd-tuning
spec:
  unitName: containerd.service
  dropIn: 50-tuning.conf
  removesTaint: example.com/untuned
  placement:
    machineMetadata:
      kubernetes.io/os: [linux]
  content: |
    [Service]
    LimitCORE=0
    TasksMax=infinity
  hostFiles:
    /etc/containerd/certs.d/docker.io/hosts.toml:
      content: |
        server = "https://registry-1.docker.io"

        [host."https://mirror.example.com"]
          capabilities = ["pull", "resolve"]
  # A change is kept only once this passes.
  readinessProbe:
    exec: { command: [ctr, version] }
    timeoutSeconds: 5
