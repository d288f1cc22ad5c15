# Change the message and apply again: the service reads its file once more, and keeps its process.
#
#   flotilla reload notice
#   flotilla logs notice
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: notice
spec:
  update:
    reload: true
  files:
    message: |
      Open as usual
  content: |
    [Service]
    ExecStart=/bin/sh -c 'cat %S/flotilla/files/%n/message; exec sleep infinity'
    ExecReload=/bin/cat %S/flotilla/files/%n/message
