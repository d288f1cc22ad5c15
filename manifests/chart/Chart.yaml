# Generated from the other files of manifests/ by `npm run generate`.
apiVersion: v2
name: flotilla
description: Runs plain systemd units across a cluster, and configures its nodes.
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
