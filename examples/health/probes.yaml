# A web server with probes. Freeze it with `systemctl kill --signal=STOP site` on its machine, and watch
# `flotilla get units -w`: it stops serving, and is restarted. Change the readiness path to /absent and apply it again:
# the rollout fails with "HTTP 404", and reverts.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: site
spec:
  ports:
    - { name: http, port: 8765 }
  readinessProbe:
    httpGet: { path: /, port: http }
    periodSeconds: 2
  livenessProbe:
    httpGet: { path: /, port: http }
    periodSeconds: 3
    initialDelaySeconds: 60
  update:
    progressDeadlineSeconds: 15
    onFailure: revert
  content: |
    [Service]
    RuntimeDirectory=site
    WorkingDirectory=%t/site
    ExecStart=python3 -m http.server --bind 127.0.0.1 ${PORT_HTTP}
    Restart=on-failure
