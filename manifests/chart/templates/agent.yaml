{{/* Generated from the other files of manifests/ by `npm run generate`. */}}
# A machine whose agent is preempted soon counts as lost, and its units move.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: flotilla-agent
  labels:
    app.kubernetes.io/part-of: flotilla
value: 1000000000
description: Keeps Flotilla's agents ahead of ordinary pods.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flotilla-agent
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: flotilla
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: flotilla-agent
  updateStrategy:
    type: RollingUpdate
    # No surge: a host has room for one agent.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flotilla-agent
    spec:
      serviceAccountName: flotilla-agent
      priorityClassName: flotilla-agent
      # A Service named flotilla would otherwise turn into FLOTILLA_* settings.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
{{- with .Values.agent.nodeSelector }}
{{- toYaml . | nindent 8 }}
{{- end }}
{{- with .Values.imagePullSecrets }}
      imagePullSecrets:
{{- toYaml . | nindent 8 }}
{{- end }}
      tolerations:
        - operator: Exists
      securityContext:
        # systemd takes orders only from UID 0.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile:
          type: RuntimeDefault
        # The runtimes' default profile has no D-Bus rules, so a bus that enforces AppArmor turns the agent away.
        appArmorProfile:
          type: Unconfined
      containers:
        - name: agent
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [agent, "--store=kubernetes:", "--health-listen=:8081", --machine-id-file=/host/etc/machine-id{{ range .Values.agent.extraArgs }}, {{ quote . }}{{ end }}]
          env:
            - name: FLOTILLA_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: spec.nodeName
            - name: FLOTILLA_ADDRESS
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: status.hostIP
            - name: FLOTILLA_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            # Not a flag, which the image of an earlier release would refuse.
            - name: FLOTILLA_LOGS_LISTEN
              value: 127.0.0.1:8082
          ports:
            - name: health
              containerPort: 8081
            # On the pod's loopback: `flotilla logs` finds it by this name, and reaches it by a port-forward.
            - name: logs
              containerPort: 8082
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
{{- with .Values.agent.resources }}
          resources:
{{- toYaml . | nindent 12 }}
{{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # At the host's own paths, because the units that the agent writes refer to them.
          volumeMounts:
{{- with .Values.agent.extraVolumeMounts }}
{{- toYaml . | nindent 12 }}
{{- end }}
            - {name: bus, mountPath: /run/dbus, readOnly: true}
            - {name: runtime-units, mountPath: /run/systemd/system}
            - {name: persistent-units, mountPath: /etc/systemd/system}
            - {name: runtime, mountPath: /run/flotilla}
            - {name: state, mountPath: /var/lib/flotilla}
            - {name: machine-id, mountPath: /host/etc/machine-id, readOnly: true}
      volumes:
{{- with .Values.agent.extraVolumes }}
{{- toYaml . | nindent 8 }}
{{- end }}
        # The folder and not the socket, which a restarted bus replaces.
        - name: bus
          hostPath: {path: /run/dbus, type: Directory}
        - name: runtime-units
          hostPath: {path: /run/systemd/system, type: Directory}
        - name: persistent-units
          hostPath: {path: /etc/systemd/system, type: Directory}
        - name: runtime
          hostPath: {path: /run/flotilla, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/flotilla, type: DirectoryOrCreate}
        - name: machine-id
          hostPath: {path: /etc/machine-id, type: File}
