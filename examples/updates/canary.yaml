# Change "version 1" and apply again: one replica takes the change, and the others wait for your word.
#
#   flotilla rollout promote shop
#   flotilla rollout undo shop
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: shop
spec:
  unitName: shop@.service
  replicas: 3
  update:
    canary: 1
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Replica %i runs version 1"; exec sleep infinity'
