# A unit for every machine that never starts, changes or stops on all of them at once.
#
# Change the command to /bin/false: the rollout passes over one failure, and halts at the second.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: collector
spec:
  placement:
    global: true
  update:
    minReadySeconds: 1
    maxFailed: 1
    paceCreate: true
    paceDelete: true
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Collecting"; exec sleep infinity'
