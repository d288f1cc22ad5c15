# Two servers on ports that their agents choose, and a unit that is reloaded whenever their list changes.
# Try `flotilla get endpoints`, `flotilla scale pages 3` and `flotilla logs directory`.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: pages
spec:
  unitName: pages@.service
  replicas: 2
  ports:
    - name: http
  readinessProbe:
    tcpSocket: { port: http }
  content: |
    [Service]
    ExecStart=/usr/bin/python3 -m http.server --bind 127.0.0.1 --directory /usr/share/doc ${PORT_HTTP}
---
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: directory
spec:
  endpoints:
    pages: { unit: pages, port: http, line: "http://{address}:{port}/" }
  content: |
    [Service]
    ExecStart=/bin/sleep infinity
    ExecReload=/bin/cat %S/flotilla/endpoints/%n/pages
