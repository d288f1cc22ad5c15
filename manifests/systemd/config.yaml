# /etc/flotilla/config.yaml: read by the server, the agent and every command on this host.
# Each key is a flag's name. File names are relative to this folder.
store: etcds://etcd-1:2379,etcd-2:2379,etcd-3:2379
etcd-ca-file: etcd-ca.crt
etcd-cert-file: etcd-client.crt
etcd-key-file: etcd-client.key
metadata:
  region: eu
