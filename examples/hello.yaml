# Three replicas, never two on one machine, and a sidekick beside each.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: hello
spec:
  unitName: hello@.service
  replicas: 3
  placement:
    conflicts: ["hello@*.service"]
  content: |
    [Unit]
    Description=Greeter %i

    [Service]
    ExecStart=/bin/sh -c 'while echo "Hello from replica %i"; do sleep 5; done'
---
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: sidekick
spec:
  unitName: sidekick@.service
  replicas: 3
  placement:
    machineOf: ["hello@%i.service"]
  content: |
    [Unit]
    Description=Sidekick of greeter %i
    After=hello@%i.service

    [Service]
    ExecStart=/bin/sh -c 'while echo "Standing by hello@%i"; do sleep 15; done'
