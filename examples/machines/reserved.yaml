# Holds some of dev-2 back from the Units' claims, and adds to its metadata.
apiVersion: flotilla.dev/v1
kind: Machine
metadata:
  name: dev-2
spec:
  reserved: { cpu: 250m, memory: 256Mi, disk: 1Gi, ports: [22, 8000-8100] }
  metadata: { disk: ssd }
