# Never runs twice. If its machine loses the store, or the agent dies, that machine's own systemd stops it when the
# lease runs out, and only then does another machine start it.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: primary
spec:
  onMachineLoss: fence
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "I am the only one"; exec sleep infinity'
