# A nightly job that fails for want of a folder. Try `flotilla run backup --wait`, and then `flotilla status` and
# `flotilla describe backup`. Create the folder that `flotilla logs backup` names, and run it again.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: backup.timer
spec:
  content: |
    [Timer]
    OnCalendar=03:00
---
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: backup
spec:
  desiredState: loaded
  placement:
    machineOf: [backup.timer]
  content: |
    [Service]
    Type=oneshot
    ExecStart=/bin/cp /etc/os-release %t/backups/
