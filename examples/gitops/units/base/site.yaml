# Set-up that runs once on each machine and boot, before the web servers start.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: site
spec:
  placement:
    global: true
  content: |
    [Service]
    Type=oneshot
    RemainAfterExit=yes
    RuntimeDirectory=site
    ExecStart=/bin/sh -c 'echo "Hello from %H" > %t/site/index.html'
