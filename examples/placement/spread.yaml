# Only in Europe, never on a database machine, and over as many zones as there are.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: cache
spec:
  unitName: cache@.service
  replicas: 4
  placement:
    matchExpressions:
      - { key: region, operator: In, values: [eu] }
      - { key: role, operator: NotIn, values: [db] }
    spreadBy: [zone]
  content: |
    [Service]
    ExecStart=/bin/sh -c 'echo "Cache %i"; exec sleep infinity'
