# Change "version 1" and apply again: the replicas restart one at a time.
#
#   flotilla rollout status web
#
# Change the command to /bin/false: one replica fails, and goes back to the last revision that was Ready.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: web
spec:
  unitName: web@.service
  replicas: 5
  update:
    maxUnavailable: 1
    minReadySeconds: 2
    progressDeadlineSeconds: 60
    onFailure: revert
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Replica %i runs version 1"; exec sleep infinity'
