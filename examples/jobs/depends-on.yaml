# The migration is a job: it runs once for each revision. The app starts, and takes a new revision, only after it
# has succeeded, on whichever machine. Change both versions and apply again.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: migrate
spec:
  content: |
    [Service]
    Type=oneshot
    ExecStart=/bin/sh -c 'sleep 2; echo "Schema is at version 1"'
---
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: app
spec:
  dependsOn: [migrate.service]
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Using schema version 1"; exec sleep infinity'
