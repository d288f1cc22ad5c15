# Stays on disk and enabled, so it starts after a power cut before the agent or the store is up.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: resolver
spec:
  persistent: true
  placement:
    global: true
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Up without the store"; exec sleep infinity'
