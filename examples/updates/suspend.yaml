# Stop it with systemctl and the agent starts it again. To repair it by hand, take Flotilla's hands off it first:
#
#   flotilla suspend patient
#   flotilla resume patient
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: patient
spec:
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Started"; exec sleep infinity'
