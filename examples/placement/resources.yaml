# Each replica claims a share of its machine, and no machine is overcommitted.
# Ask for more than there is, and the rest wait and name the shortfall:
#
#   flotilla scale worker 500
#   flotilla describe worker
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: worker
spec:
  unitName: worker@.service
  replicas: 3
  resources: { cpu: 500m, memory: 128Mi }
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Worker %i"; exec sleep infinity'
