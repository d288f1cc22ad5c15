# After three failures on one machine it moves to another. To make a machine sick, create the file that the unit's
# log names there, and kill the process.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: picky
spec:
  reschedule:
    afterFailures: 3
    backoffSeconds: 30
  content: |
    [Service]
    ExecStartPre=/bin/sh -c 'echo "Checking for %t/sick"; test ! -e %t/sick'
    ExecStart=/bin/sh -c 'echo "This machine is well"; exec sleep infinity'
