apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: web
spec:
  unitName: web@.service
  replicas: 1
  dependsOn: [site.service]
  update:
    onFailure: revert
  files:
    web.env: |
      BIND=127.0.0.1
  content: |
    [Service]
    DynamicUser=yes
    EnvironmentFile=%S/flotilla/files/%n/web.env
    ExecStart=/usr/bin/python3 -m http.server --bind ${BIND} --directory %t/site 808%i
    Restart=on-failure
