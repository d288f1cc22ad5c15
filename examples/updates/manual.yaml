# Change "version 1" and apply again: the new file is staged, and the process runs on until you ask.
#
#   flotilla restart ledger
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: ledger
spec:
  update:
    strategy: manual
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Running version 1"; exec sleep infinity'
