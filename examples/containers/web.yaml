# Two containers under Podman, each on a port that its agent chooses. `flotilla get endpoints site` says where.
# Where no machine has Podman, `flotilla describe site` says so.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: site
spec:
  unitName: site@.container
  replicas: 2
  ports:
    - name: http
  readinessProbe:
    httpGet: { port: http }
  content: |
    [Container]
    Image=docker.io/library/python:3.13-alpine
    Network=host
    Exec=python3 -m http.server --directory /usr/share ${PORT_HTTP}
    RunInit=true
