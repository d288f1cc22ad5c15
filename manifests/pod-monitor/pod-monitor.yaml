apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: flotilla
  namespace: flotilla-system
  labels:
    app.kubernetes.io/part-of: flotilla
spec:
  selector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [flotilla-controller, flotilla-agent] }
  podMetricsEndpoints:
    - port: health
      path: /metrics
