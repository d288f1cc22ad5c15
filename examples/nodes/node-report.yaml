# A unit whose configuration is a ConfigMap. Edit node-report.env and apply again: the nodes restart it in turn.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: node-report
spec:
  placement:
    global: true
    machineMetadata:
      kubernetes.io/os: [linux]
    tolerations:
      - operator: Exists
  filesFrom:
    - configMap: node-report
  content: |
    [Service]
    DynamicUser=yes
    EnvironmentFile=%S/flotilla/files/%n/node-report.env
    ExecStart=/bin/sh -c 'while cat /proc/loadavg; do sleep $SECONDS_BETWEEN; done'
