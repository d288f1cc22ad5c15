# Each new value lets dev-1 hand instances to emptier machines, once. For all machines:
#
#   flotilla rebalance
apiVersion: flotilla.dev/v1
kind: Machine
metadata:
  name: dev-1
spec:
  rebalance: "1"
