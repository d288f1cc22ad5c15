# Generated from src/crd by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: units.flotilla.dev
  annotations:
    flotilla.dev/format: "1"
spec:
  group: flotilla.dev
  scope: Cluster
  names:
    kind: Unit
    listKind: UnitList
    plural: units
    singular: unit
    shortNames:
      - flu
    categories:
      - flotilla
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
      additionalPrinterColumns:
        - name: Unit
          type: string
          jsonPath: .status.unitName
        - name: Desired
          type: integer
          jsonPath: .status.desired
        - name: Updated
          type: integer
          jsonPath: .status.updated
        - name: Available
          type: integer
          jsonPath: .status.ready
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Restarts
          type: integer
          jsonPath: .status.restarts
        - name: Serving
          type: integer
          jsonPath: .status.serving
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A systemd unit, and where and how it runs in the cluster.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              description: What is wanted.
              type: object
              required:
                - content
              properties:
                unitName:
                  description: "The systemd name. Default: `metadata.name`, plus `.service` if it has no unit suffix. A name that ends in
                    `.container`, `.volume`, `.network` or `.pod` makes `content` a Quadlet file."
                  type: string
                  minLength: 1
                  maxLength: 255
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[A-Za-z0-9:_.\\-][A-Za-z0-9:_.\\@-]*$')
                      message: may hold only ASCII letters, digits and :_.\@- and may not start with @
                    - rule: self.matches('.[.](service|socket|timer|path|mount|automount|swap|target|slice|device|container|volume|network|pod)$')
                      message: must end in a unit type such as .service
                    - rule: "!self.contains('@') || self.matches('[.](service|socket|timer|path|target|container)$')"
                      message: systemd has no templates of this type of unit
                    - rule: "!self.startsWith('flotilla-internal-')"
                      message: names that start with flotilla-internal- are the agent's own
                desiredState:
                  description: "`launched` (default) runs it, `loaded` puts it on a machine without starting it, `inactive` only stores
                    it."
                  type: string
                  enum:
                    - launched
                    - loaded
                    - inactive
                content:
                  type: string
                  minLength: 1
                  maxLength: 524288
                  description: The unit file. It reaches the host unchanged.
                replicas:
                  description: "For a template: run the instances 1 to N."
                  type: integer
                  minimum: 0
                  maximum: 10000
                  format: int64
                instances:
                  description: "For a template: run these named instances."
                  maxItems: 10000
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 255
                    pattern: ^[A-Za-z0-9:_.\\@-]+$
                placement:
                  description: Where it may run. Adds to any [X-Fleet] section in `content`.
                  type: object
                  properties:
                    machineID:
                      description: A machine's name, its ID, or the first 8 characters of its ID.
                      type: string
                      maxLength: 255
                    machineMetadata:
                      description: "Metadata that the machine must have: every key, with any one of its values."
                      type: object
                      additionalProperties:
                        minItems: 1
                        maxItems: 256
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 255
                    matchExpressions:
                      description: Tests of machine metadata; all must pass.
                      maxItems: 256
                      type: array
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        properties:
                          key:
                            type: string
                            minLength: 1
                            maxLength: 255
                            description: A key of machine metadata.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              - Gt
                              - Lt
                            description: NotIn also passes when the key is absent.
                          values:
                            description: One or more for In and NotIn, one number for Gt and Lt, none otherwise.
                            maxItems: 256
                            type: array
                            items:
                              type: string
                              minLength: 1
                              maxLength: 255
                        x-kubernetes-validations:
                          - fieldPath: .values
                            rule: "!(self.operator in ['In', 'NotIn']) || has(self.values) && size(self.values) > 0"
                            message: In and NotIn need one value or more
                          - fieldPath: .values
                            rule: "!(self.operator in ['Exists', 'DoesNotExist'] && has(self.values) && size(self.values) > 0)"
                            message: Exists and DoesNotExist take no values
                          - fieldPath: .values
                            rule: "!(self.operator in ['Gt', 'Lt']) || has(self.values) && size(self.values) == 1"
                            message: Gt and Lt need exactly one value
                    machineOf:
                      description: Units to share a machine with. They are placed and moved as one group.
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 255
                    conflicts:
                      description: Globs of units never to share a machine with. They bind both ways.
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 255
                    replaces:
                      description: Globs of units that must leave the machine where this one lands.
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 255
                    global:
                      description: Run on every machine that passes the other rules.
                      type: boolean
                    spreadBy:
                      description: Metadata keys to spread the instances over. A preference, never a reason to stay pending.
                      maxItems: 256
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 255
                    tolerations:
                      description: Taints of Kubernetes nodes that do not keep it away, in Kubernetes' form. For `--honor-taints`.
                      maxItems: 256
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            description: The key to tolerate. Without one, `Exists` tolerates every taint.
                            type: string
                            maxLength: 317
                          operator:
                            description: "`Equal` (default) compares the value too."
                            type: string
                            enum:
                              - Equal
                              - Exists
                          value:
                            description: For `Equal`.
                            type: string
                            maxLength: 63
                          effect:
                            description: Without one, every effect is tolerated.
                            type: string
                            enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              - ""
                          tolerationSeconds:
                            description: "Accepted, and ignored: a toleration never runs out."
                            type: integer
                            format: int64
                  x-kubernetes-validations:
                    - fieldPath: .machineID
                      rule: "!(has(self.global) && self.global && has(self.machineID) && size(self.machineID) > 0)"
                      message: cannot be used with global
                    - fieldPath: .machineOf
                      rule: "!(has(self.global) && self.global && has(self.machineOf) && size(self.machineOf) > 0)"
                      message: cannot be used with global
                    - fieldPath: .replaces
                      rule: "!(has(self.global) && self.global && has(self.replaces) && size(self.replaces) > 0)"
                      message: cannot be used with global
                resources:
                  description: What each instance claims of its machine's capacity. It guides placement and limits nothing.
                  type: object
                  properties:
                    cpu:
                      description: Cores, such as 2, "0.5" or 250m.
                      minimum: 0
                      maxLength: 16
                      pattern: ^([0-9]{1,9}(?:\.[0-9]{1,3})?)(m?)$
                      x-kubernetes-int-or-string: true
                    memory:
                      description: Bytes, such as 128Mi, 2Gi or 500M.
                      minimum: 0
                      maxLength: 24
                      pattern: ^([0-9]{1,16}(?:\.[0-9]{1,3})?)(k|M|G|T|Ki|Mi|Gi|Ti)?$
                      x-kubernetes-int-or-string: true
                    disk:
                      description: Bytes of the file system that holds /var/lib/flotilla.
                      minimum: 0
                      maxLength: 24
                      pattern: ^([0-9]{1,16}(?:\.[0-9]{1,3})?)(k|M|G|T|Ki|Mi|Gi|Ti)?$
                      x-kubernetes-int-or-string: true
                onMachineLoss:
                  description: "`move` (default) starts it elsewhere and may overlap. `fence` never runs it twice. `wait` keeps it on its
                    machine until released."
                  type: string
                  enum:
                    - move
                    - fence
                    - wait
                update:
                  description: How changes roll out.
                  type: object
                  properties:
                    strategy:
                      description: "`rolling` (default) restarts instances in turn. `manual` stages the new files and waits for a restart
                        request."
                      type: string
                      enum:
                        - rolling
                        - manual
                    maxUnavailable:
                      description: "How many instances an update, drain or rule change may disturb at once: a count (default 1) or a
                        percentage, rounded down but at least 1."
                      minimum: 1
                      maxLength: 4
                      pattern: ^([1-9][0-9]?|100)%$
                      x-kubernetes-int-or-string: true
                    minReadySeconds:
                      description: How long an updated instance must serve before the next one follows. Default 2; 10 for a drop-in.
                      type: integer
                      minimum: 0
                      maximum: 86400
                      format: int64
                    progressDeadlineSeconds:
                      description: An updated instance that has not begun to serve for good after this long fails the rollout. Default 600;
                        120 for a drop-in.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                    onFailure:
                      description: "`halt` (default) stops at the first failure. `revert` also returns the instances to the last revision that
                        was Ready, and is the default for a drop-in."
                      type: string
                      enum:
                        - halt
                        - revert
                    reload:
                      description: Reload a service, and do not restart it, when only `files` or `hostFiles` changed.
                      type: boolean
                    canary:
                      description: "Update so many instances, then wait for `flotilla rollout promote`. Default 0: no wait."
                      type: integer
                      minimum: 0
                      maximum: 10000
                      format: int64
                    maxFailed:
                      description: How many failed instances a rollout passes over. Default 0.
                      type: integer
                      minimum: 0
                      maximum: 10000
                      format: int64
                    paceCreate:
                      description: First starts keep to `maxUnavailable` too, and halt at a failure. True for a drop-in.
                      type: boolean
                    paceDelete:
                      description: So do the stops of scaling down, stopping, unloading and deleting. True for a drop-in.
                      type: boolean
                    shutdownDelaySeconds:
                      description: "For a unit with `ports`: the time from leaving the endpoints to the stop. Default 5."
                      type: integer
                      minimum: 0
                      maximum: 3600
                      format: int64
                reschedule:
                  description: Opts in to moving an instance that keeps failing.
                  type: object
                  required:
                    - afterFailures
                  properties:
                    afterFailures:
                      type: integer
                      minimum: 1
                      maximum: 100
                      description: Failures on one machine after which the instance moves. Until then the agent retries it.
                      format: int64
                    backoffSeconds:
                      description: How long that machine is avoided; it doubles with each further move, up to 64 times. Default 30.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                dependsOn:
                  description: Units, anywhere in the cluster, that must be launched and Ready before a new revision of this one starts.
                    One that has run needs only a serving instance of each.
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 255
                persistent:
                  description: Keep it on disk and enabled, so that it starts at boot without the store. For global, pinned and `wait`
                    units.
                  type: boolean
                files:
                  description: Files delivered to `%S/flotilla/files/%n/`, readable by root only.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 524288
                  x-kubernetes-validations:
                    - rule: self.all(key, key.matches(r'^[A-Za-z0-9_][A-Za-z0-9_.-]*$'))
                      message: each key must match ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                  maxProperties: 64
                filesFrom:
                  description: "On Kubernetes: ConfigMaps whose keys are added to `files`. A change of one is a rollout."
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    required:
                      - configMap
                    properties:
                      configMap:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        description: A ConfigMap in Flotilla's namespace.
                ports:
                  description: The ports of each instance, claimed or chosen.
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        maxLength: 15
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                        description: Probes and endpoints refer to it by this name. A service finds `admin-ui` in the variable `PORT_ADMIN_UI`.
                      port:
                        description: "A claim: no two instances on one machine share it. Without it, a free one from 20000 to 29999 is chosen."
                        type: integer
                        minimum: 1
                        maximum: 65535
                        format: int64
                readinessProbe:
                  description: An instance serves only while this passes. It stops nothing.
                  type: object
                  properties:
                    httpGet:
                      description: Passes on a status from 200 to 399. No redirect is followed.
                      type: object
                      required:
                        - port
                      properties:
                        path:
                          description: Default `/`.
                          type: string
                          maxLength: 2048
                        port:
                          description: "On 127.0.0.1: a number, a name from `ports`, or digits with `%i`, such as `808%i`."
                          minimum: 1
                          maximum: 65535
                          minLength: 1
                          maxLength: 15
                          x-kubernetes-int-or-string: true
                        scheme:
                          description: Default `HTTP`. No certificate is checked.
                          type: string
                          enum:
                            - HTTP
                            - HTTPS
                        httpHeaders:
                          description: Sent with the request.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            required:
                              - name
                              - value
                            properties:
                              name:
                                type: string
                                maxLength: 255
                                pattern: ^[-A-Za-z0-9_]+$
                                description: The header's name.
                              value:
                                type: string
                                maxLength: 4096
                                pattern: ^[ -~]*$
                                description: Its value.
                    tcpSocket:
                      description: Passes if the port takes a connection.
                      type: object
                      required:
                        - port
                      properties:
                        port:
                          description: "On 127.0.0.1: a number, a name from `ports`, or digits with `%i`, such as `808%i`."
                          minimum: 1
                          maximum: 65535
                          minLength: 1
                          maxLength: 15
                          x-kubernetes-int-or-string: true
                    exec:
                      description: Passes on exit status 0. It runs as the unit's user, with its environment.
                      type: object
                      required:
                        - command
                      properties:
                        command:
                          minItems: 1
                          maxItems: 64
                          type: array
                          description: A program and its arguments, run with no shell.
                          items:
                            type: string
                            maxLength: 4096
                    initialDelaySeconds:
                      description: From the unit's becoming active to the first probe. Default 0.
                      type: integer
                      minimum: 0
                      maximum: 86400
                      format: int64
                    periodSeconds:
                      description: From one probe to the next. Default 10.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                    timeoutSeconds:
                      description: A probe that takes longer fails. Default 1.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                    failureThreshold:
                      description: So many failures in a row count. Default 3.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                    successThreshold:
                      description: So many passes in a row count. Default 1, which liveness must keep.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                  x-kubernetes-validations:
                    - rule: "[has(self.httpGet), has(self.tcpSocket), has(self.exec)].exists_one(given, given)"
                      message: needs exactly one of httpGet, tcpSocket and exec
                livenessProbe:
                  description: An instance that fails this is restarted, with back-off.
                  type: object
                  properties:
                    httpGet:
                      description: Passes on a status from 200 to 399. No redirect is followed.
                      type: object
                      required:
                        - port
                      properties:
                        path:
                          description: Default `/`.
                          type: string
                          maxLength: 2048
                        port:
                          description: "On 127.0.0.1: a number, a name from `ports`, or digits with `%i`, such as `808%i`."
                          minimum: 1
                          maximum: 65535
                          minLength: 1
                          maxLength: 15
                          x-kubernetes-int-or-string: true
                        scheme:
                          description: Default `HTTP`. No certificate is checked.
                          type: string
                          enum:
                            - HTTP
                            - HTTPS
                        httpHeaders:
                          description: Sent with the request.
                          maxItems: 32
                          type: array
                          items:
                            type: object
                            required:
                              - name
                              - value
                            properties:
                              name:
                                type: string
                                maxLength: 255
                                pattern: ^[-A-Za-z0-9_]+$
                                description: The header's name.
                              value:
                                type: string
                                maxLength: 4096
                                pattern: ^[ -~]*$
                                description: Its value.
                    tcpSocket:
                      description: Passes if the port takes a connection.
                      type: object
                      required:
                        - port
                      properties:
                        port:
                          description: "On 127.0.0.1: a number, a name from `ports`, or digits with `%i`, such as `808%i`."
                          minimum: 1
                          maximum: 65535
                          minLength: 1
                          maxLength: 15
                          x-kubernetes-int-or-string: true
                    exec:
                      description: Passes on exit status 0. It runs as the unit's user, with its environment.
                      type: object
                      required:
                        - command
                      properties:
                        command:
                          minItems: 1
                          maxItems: 64
                          type: array
                          description: A program and its arguments, run with no shell.
                          items:
                            type: string
                            maxLength: 4096
                    initialDelaySeconds:
                      description: From the unit's becoming active to the first probe. Default 0.
                      type: integer
                      minimum: 0
                      maximum: 86400
                      format: int64
                    periodSeconds:
                      description: From one probe to the next. Default 10.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                    timeoutSeconds:
                      description: A probe that takes longer fails. Default 1.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                    failureThreshold:
                      description: So many failures in a row count. Default 3.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                    successThreshold:
                      description: So many passes in a row count. Default 1, which liveness must keep.
                      type: integer
                      minimum: 1
                      maximum: 86400
                      format: int64
                  x-kubernetes-validations:
                    - rule: "[has(self.httpGet), has(self.tcpSocket), has(self.exec)].exists_one(given, given)"
                      message: needs exactly one of httpGet, tcpSocket and exec
                    - fieldPath: .successThreshold
                      rule: "!has(self.successThreshold) || self.successThreshold == 1"
                      message: must be 1
                artifacts:
                  description: Downloads at `%S/flotilla/artifacts/%n/NAME`, readable by all. They are checked before anything stops.
                  type: object
                  additionalProperties:
                    type: object
                    required:
                      - url
                      - sha256
                    properties:
                      url:
                        type: string
                        maxLength: 4096
                        pattern: ^https?:[/][/]
                        description: Where to get it, over HTTP or HTTPS.
                      sha256:
                        type: string
                        maxLength: 255
                        pattern: ^[0-9a-fA-F]{64}$
                        description: The SHA-256 of the download. Nothing else is used.
                      unpack:
                        description: It is a tar archive, plain or gzipped, and becomes a folder. Otherwise it is one executable file.
                        type: boolean
                      headers:
                        description: Sent to the URL's own server, and to no other.
                        maxItems: 16
                        type: array
                        items:
                          type: object
                          required:
                            - name
                          properties:
                            name:
                              type: string
                              maxLength: 255
                              pattern: ^[-A-Za-z0-9_]+$
                              description: The header's name.
                            value:
                              description: Its value. Before a `secret` it is the first word, such as `Bearer`.
                              type: string
                              maxLength: 4096
                              pattern: ^[ -~]*$
                            secret:
                              description: A name from `secrets`, whose value is sent.
                              type: string
                              minLength: 1
                              maxLength: 255
                              pattern: ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                  x-kubernetes-validations:
                    - rule: self.all(key, key.matches(r'^[A-Za-z0-9_][A-Za-z0-9_.-]*$'))
                      message: each key must match ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                  maxProperties: 64
                secrets:
                  description: systemd credentials at `$CREDENTIALS_DIRECTORY/NAME`. Each has one source. A new value is a rollout.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      age:
                        description: The value, encrypted with `age --armor` to the servers' `--age-identity`.
                        type: string
                        maxLength: 524288
                        pattern: ^[ \t\r\n]*-----BEGIN AGE ENCRYPTED FILE-----[A-Za-z0-9+/= \t\r\n]+-----END AGE ENCRYPTED FILE-----[ \t\r\n]*$
                      vault:
                        description: A field of the latest version in Vault's KV v2 engine.
                        type: object
                        required:
                          - path
                          - key
                        properties:
                          path:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            pattern: ^[ -~]+$
                            description: As `vault kv get` takes it, such as `secret/app`. Its first part is the mount.
                          key:
                            type: string
                            minLength: 1
                            maxLength: 255
                            description: The field.
                          mount:
                            description: For a mount with a "/" in it. `path` then starts below the mount.
                            type: string
                            minLength: 1
                            maxLength: 1024
                            pattern: ^[ -~]+$
                      kubernetes:
                        description: A key of a Secret in Flotilla's namespace.
                        type: object
                        required:
                          - name
                          - key
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            description: The Secret's name.
                          key:
                            type: string
                            minLength: 1
                            maxLength: 255
                            description: The key in its data.
                      env:
                        description: Also put it into this variable, without a final line break. The value must be text.
                        type: string
                        maxLength: 255
                        pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                    x-kubernetes-validations:
                      - rule: "[has(self.age), has(self.vault), has(self.kubernetes)].exists_one(given, given)"
                        message: needs exactly one of age, vault and kubernetes
                  x-kubernetes-validations:
                    - rule: self.all(key, key.matches(r'^[A-Za-z0-9_][A-Za-z0-9_.-]*$'))
                      message: each key must match ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                  maxProperties: 64
                endpoints:
                  description: Files at `%S/flotilla/endpoints/%n/NAME` with a line for each serving instance. A change reloads the unit.
                  type: object
                  additionalProperties:
                    type: object
                    required:
                      - unit
                      - port
                    properties:
                      unit:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: A Unit's name, its systemd name, or one instance's.
                      port:
                        type: string
                        maxLength: 15
                        pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                        description: A name from that Unit's `ports`.
                      line:
                        description: What to write for each serving instance. Default `{address}:{port}`.
                        type: string
                        minLength: 1
                        maxLength: 1024
                  x-kubernetes-validations:
                    - rule: self.all(key, key.matches(r'^[A-Za-z0-9_][A-Za-z0-9_.-]*$'))
                      message: each key must match ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                  maxProperties: 64
                hostFiles:
                  description: Files at absolute paths on the host. They are repaired on drift, and go with the instance.
                  type: object
                  additionalProperties:
                    type: object
                    required:
                      - content
                    properties:
                      content:
                        type: string
                        maxLength: 524288
                        description: The file's text. It reaches the host unchanged.
                      mode:
                        description: Its permissions, in octal. Default "0644".
                        type: string
                        maxLength: 5
                        pattern: ^0?[0-7]{3,4}$
                      owner:
                        description: A user of the host, by name or number. Default root.
                        minimum: 0
                        maximum: 4294967294
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.@-]*\$?$
                        x-kubernetes-int-or-string: true
                      group:
                        description: A group of the host, by name or number. Default root.
                        minimum: 0
                        maximum: 4294967294
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9_.@-]*\$?$
                        x-kubernetes-int-or-string: true
                      replace:
                        description: Take over a file that is there. It is kept, and put back afterwards.
                        type: boolean
                  maxProperties: 64
                dropIn:
                  description: Makes `content` a drop-in of this name for `unitName`, which is a unit of the host's own.
                  type: string
                  maxLength: 255
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.@+:-]*\.conf$
                removesTaint:
                  description: "For a global unit on Kubernetes: the key of a taint that is taken off a node once it serves there."
                  type: string
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                suspend:
                  description: "Hands off: no drift repair, move, rollout or sync."
                  type: boolean
                signature:
                  description: An OpenSSH signature, as `flotilla sign` writes it.
                  type: string
                  maxLength: 16384
              x-kubernetes-validations:
                - fieldPath: .replicas
                  rule: "!has(self.replicas) || has(self.unitName) && self.unitName.matches('^[^@]*@[.][a-z]+$')"
                  message: "needs a template: set unitName to a name such as web@.service"
                - fieldPath: .instances
                  rule: "!(has(self.instances) && size(self.instances) > 0) || has(self.unitName) &&
                    self.unitName.matches('^[^@]*@[.][a-z]+$')"
                  message: "needs a template: set unitName to a name such as web@.service"
                - fieldPath: .instances
                  rule: "!(has(self.replicas) && has(self.instances) && size(self.instances) > 0)"
                  message: cannot be used with spec.replicas
                - fieldPath: .persistent
                  rule: "!(has(self.persistent) && self.persistent && has(self.onMachineLoss) && self.onMachineLoss == 'fence')"
                  message: "cannot be used with onMachineLoss: fence, which must not start without a lease"
                - fieldPath: .persistent
                  rule: "!(has(self.persistent) && self.persistent) || has(self.onMachineLoss) && self.onMachineLoss == 'wait' ||
                    has(self.placement) && (has(self.placement.global) && self.placement.global ||
                    has(self.placement.machineID) && size(self.placement.machineID) > 0) || has(self.dropIn) ||
                    self.content.contains('X-Fleet')"
                  message: "needs a unit that never moves: global, pinned by machineID, or onMachineLoss: wait"
                - fieldPath: .hostFiles
                  rule: "!has(self.hostFiles) || self.hostFiles.all(path, path.startsWith('/'))"
                  message: needs absolute paths
                - fieldPath: .replicas
                  rule: "!has(self.dropIn) || !has(self.replicas)"
                  message: "cannot be used with spec.dropIn: the unit is the host's own"
                - fieldPath: .onMachineLoss
                  rule: "!has(self.dropIn) || !has(self.onMachineLoss) || has(self.onMachineLoss) && self.onMachineLoss == 'move'"
                  message: "cannot be used with spec.dropIn: the unit is the host's own"
                - fieldPath: .reschedule
                  rule: "!has(self.dropIn) || !has(self.reschedule)"
                  message: "cannot be used with spec.dropIn: the unit is the host's own"
            status:
              description: What was last observed.
              type: object
              properties:
                observedGeneration:
                  description: The generation that this status describes; -1 before the first visit.
                  type: integer
                  format: int64
                conditions:
                  description: At most one condition of each type.
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, as one CamelCase word.
                      message:
                        type: string
                        description: The cause, for people.
                      observedGeneration:
                        description: The generation that was judged.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        description: When `status` last changed.
                    x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                unitName:
                  description: The systemd name.
                  type: string
                desired:
                  description: Instances that should exist.
                  type: integer
                  format: int64
                replicas:
                  description: Instances that have a machine.
                  type: integer
                  format: int64
                updated:
                  description: Instances that run the current revision and restart request.
                  type: integer
                  format: int64
                ready:
                  description: Instances that are converged and serving, or stopped as desired.
                  type: integer
                  format: int64
                serving:
                  description: Instances that do their job now, on whichever revision.
                  type: integer
                  format: int64
                skipped:
                  description: A global unit's copies whose Condition is unmet. They count as nothing else.
                  type: integer
                  format: int64
                restarts:
                  description: The sum of the instances' restarts.
                  type: integer
                  format: int64
                failed:
                  description: Instances that failed.
                  type: integer
                  format: int64
                lost:
                  description: Instances on machines that are not live.
                  type: integer
                  format: int64
                lastRun:
                  description: The latest of the instances' last runs, or of those that failed.
                  type: object
                  required:
                    - result
                    - instance
                  properties:
                    result:
                      type: string
                      enum:
                        - Succeeded
                        - Skipped
                        - Failed
                      description: "`Skipped`: a Condition kept it from running."
                    startTime:
                      description: When it began, if that is known.
                      type: string
                    endTime:
                      description: When it ended, if that is known.
                      type: string
                    message:
                      description: Why it failed.
                      type: string
                    exitStatus:
                      description: The exit status or signal of the command that ended it.
                      type: integer
                      format: int64
                    triggered:
                      description: It was started by a trigger or on request, and not by being launched.
                      type: boolean
                    instance:
                      type: string
                      description: The instance that ran.
                  x-kubernetes-preserve-unknown-fields: true
                runningSince:
                  description: When the run that is under way began.
                  type: string
                lastSuccessTime:
                  description: When a run last ended well.
                  type: string
                nextElapse:
                  description: When the timer, or the job's timer, next fires.
                  type: string
                runRequest:
                  description: What became of the last `flotilla run`.
                  type: object
                  required:
                    - token
                    - state
                  properties:
                    token:
                      type: string
                      description: The value of the annotation `flotilla.dev/run`.
                    state:
                      type: string
                      enum:
                        - Waiting
                        - Started
                        - Succeeded
                        - Failed
                      description: "`Started` is stored before the job starts, so it never runs twice."
                    message:
                      description: What it waits for, or how it ended.
                      type: string
                    exitStatus:
                      description: The exit status or signal of the command that ended it.
                      type: integer
                      format: int64
                  x-kubernetes-preserve-unknown-fields: true
                warnings:
                  description: Likely mistakes that do not stop the Unit.
                  type: array
                  items:
                    type: string
                scheduling:
                  description: The scheduler's notes.
                  type: object
                  properties:
                    revision:
                      description: The revision that the spec describes.
                      type: string
                    restart:
                      description: The restart request that this status accounts for.
                      type: string
                    requests:
                      description: The other requests that it accounts for, by annotation.
                      type: object
                      additionalProperties:
                        type: string
                    borrowed:
                      description: Which of that revision's files came from which ConfigMap.
                      type: object
                      additionalProperties:
                        type: array
                        items:
                          type: string
                    history:
                      description: The last 10 revisions, oldest first. One that comes back moves to the end.
                      type: array
                      items:
                        type: object
                        required:
                          - number
                          - revision
                          - time
                        properties:
                          number:
                            type: integer
                            description: Grows with each change of the revision.
                            format: int64
                          revision:
                            type: string
                            description: The Revision's name.
                          time:
                            type: string
                            description: When the spec came to describe it.
                        x-kubernetes-preserve-unknown-fields: true
                    lastGoodRevision:
                      description: The last revision that was Ready.
                      type: string
                    probation:
                      description: Until it ends, a crash loop still fails the rollout and brings back the previous last good revision.
                      type: object
                      required:
                        - revision
                        - until
                      properties:
                        revision:
                          type: string
                          description: The revision that has just become the last good one.
                        previous:
                          description: The one before it.
                          type: string
                        earlier:
                          description: The one to fall back on after that, if `previous` is unproven too.
                          type: string
                        secretsVersion:
                          description: A crash loop under other secrets is not held against it.
                          type: string
                        until:
                          type: string
                          description: When it has proved itself.
                      x-kubernetes-preserve-unknown-fields: true
                    failedRollout:
                      description: Halts the rollout until the revision or that version changes, a restart or reload is requested, or
                        `maxFailed` covers it.
                      type: object
                      required:
                        - revision
                        - message
                      properties:
                        revision:
                          type: string
                          description: The revision that failed.
                        restart:
                          description: The restart request in force at the time.
                          type: string
                        reload:
                          description: The reload request in force at the time.
                          type: string
                        secretsVersion:
                          description: "If no new revision can be to blame: the version of its secrets at the time."
                          type: string
                        failed:
                          description: How many instances had failed.
                          type: integer
                          format: int64
                        message:
                          type: string
                          description: What failed.
                      x-kubernetes-preserve-unknown-fields: true
                    matchedRules:
                      description: "For a global unit: a digest of the last placement rules that its copies all passed."
                      type: string
                    kept:
                      description: For a template, since it last had no instance to remove. It tells a scale-down from a replacement.
                      type: object
                      required:
                        - size
                      properties:
                        size:
                          type: integer
                          minimum: 0
                          maximum: 10000
                          description: The fewest instances that the spec has asked for.
                          format: int64
                        instances:
                          description: Those that it has always listed. By default, 1 to `size`.
                          type: array
                          items:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                    inTransit:
                      description: What instances that stop first take along to their next Assignment.
                      type: array
                      items:
                        type: object
                        required:
                          - unit
                          - from
                          - revision
                        properties:
                          unit:
                            type: string
                            description: The instance that is to have it.
                          from:
                            type: string
                            description: The UID of the Assignment that left it.
                          revision:
                            type: string
                            description: The revision of that Assignment.
                          machine:
                            description: "For an instance that is being renamed: the machine that it returns to."
                            type: string
                          stop:
                            description: As in the Assignment.
                            type: string
                          ticksSince:
                            description: As in the Assignment.
                            type: string
                          lastTrigger:
                            description: As in the Assignment.
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    pending:
                      description: The first few instances that wait to be placed, moved or started.
                      type: array
                      items:
                        type: object
                        required:
                          - unit
                          - reason
                        properties:
                          unit:
                            type: string
                            description: The instance.
                          reason:
                            type: string
                            description: What it waits for.
                        x-kubernetes-preserve-unknown-fields: true
                    avoid:
                      description: Machines that refused an instance, or where one kept failing.
                      type: array
                      items:
                        type: object
                        required:
                          - machine
                          - reason
                          - until
                        properties:
                          machine:
                            type: string
                            description: The machine's name.
                          reason:
                            type: string
                            description: What happened there.
                          until:
                            type: string
                            description: When it may be tried again.
                        x-kubernetes-preserve-unknown-fields: true
                    setbacks:
                      description: How often a machine had to be avoided since the Unit was last Ready.
                      type: integer
                      format: int64
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
              default:
                observedGeneration: -1
