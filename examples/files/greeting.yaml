# Files travel with the unit and are part of its revision: change one and the unit restarts.
# Whoever can read the store can read them, so a password belongs in `secrets`.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: greeting
spec:
  files:
    greeting.env: |
      GREETING=Ahoy
  content: |
    [Service]
    EnvironmentFile=%S/flotilla/files/%n/greeting.env
    ExecStart=/bin/sh -c 'echo "$$GREETING from a delivered file"; exec sleep infinity'
