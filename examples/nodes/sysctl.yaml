# A host file that every boot applies, and a unit that applies it now and after each change.
apiVersion: flotilla.dev/v1
kind: Unit
metadata:
  name: node-sysctl
spec:
  removesTaint: example.com/untuned
  placement:
    global: true
    machineMetadata:
      kubernetes.io/os: [linux]
  hostFiles:
    /etc/sysctl.d/90-pods.conf:
      mode: "0644"
      content: |
        net.core.somaxconn = 8192
  content: |
    [Service]
    Type=oneshot
    RemainAfterExit=yes
    ExecStart=/lib/systemd/systemd-sysctl /etc/sysctl.d/90-pods.conf
