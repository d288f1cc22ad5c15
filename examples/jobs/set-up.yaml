# With RemainAfterExit=yes a oneshot is set-up, not a job: it runs at each boot, and on each machine that joins.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: prepare
spec:
  placement:
    global: true
  content: |
    [Service]
    Type=oneshot
    RemainAfterExit=yes
    RuntimeDirectory=prepare
    ExecStart=/bin/sh -c 'date >"$$RUNTIME_DIRECTORY/done"'
