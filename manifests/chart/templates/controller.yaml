{{/* Generated from the other files of manifests/ by `npm run generate`. */}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flotilla-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: flotilla
spec:
  # One leads, one stands by.
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: flotilla-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flotilla-controller
    spec:
      serviceAccountName: flotilla-controller
      # A Service named flotilla would otherwise turn into FLOTILLA_* settings.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
{{- with .Values.controller.nodeSelector }}
{{- toYaml . | nindent 8 }}
{{- end }}
{{- with .Values.controller.tolerations }}
      tolerations:
{{- toYaml . | nindent 8 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
      imagePullSecrets:
{{- toYaml . | nindent 8 }}
{{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: flotilla-controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [server, "--store=kubernetes:", "--health-listen=:8081"{{ range .Values.controller.extraArgs }}, {{ quote . }}{{ end }}]
          env:
            - name: FLOTILLA_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
          ports:
            - name: health
              containerPort: 8081
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
{{- with .Values.controller.resources }}
          resources:
{{- toYaml . | nindent 12 }}
{{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
{{- with .Values.controller.extraVolumeMounts }}
{{- toYaml . | nindent 12 }}
{{- end }}
            # For the checkouts of Sources.
            - {name: tmp, mountPath: /tmp}
      volumes:
{{- with .Values.controller.extraVolumes }}
{{- toYaml . | nindent 8 }}
{{- end }}
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flotilla-controller
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: flotilla
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: flotilla-controller
