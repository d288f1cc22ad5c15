{{/* Generated from the other files of manifests/ by `npm run generate`. */}}
{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: flotilla
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: flotilla
{{- with .Values.podMonitor.labels }}
{{- toYaml . | nindent 4 }}
{{- end }}
spec:
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [flotilla-controller, flotilla-agent]}
  podMetricsEndpoints:
    - port: health
      path: /metrics
{{- end }}
