# Holds some of dev-2 back from the Units' claims, and adds to its metadata.
apiVersion: flotilla.dev/v1
kind: Machine
metadata:
  name: dev-2
spec:
  reserved: { cpu: 250m, memory: 256Mi }
  metadata: { disk: ssd }
