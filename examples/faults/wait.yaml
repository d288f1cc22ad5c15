# Its data is on local disk, so it stays with its machine through loss, shutdown and drain, and comes back
# there after an unload, a deletion or a lost store. `flotilla describe archive` shows the binding.
# To give the data up and start it elsewhere:
#
#   flotilla release archive
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: archive
spec:
  onMachineLoss: wait
  content: |
    [Service]
    StateDirectory=archive
    ExecStart=/bin/sh -c 'date >>"$$STATE_DIRECTORY/starts"; exec sleep infinity'
