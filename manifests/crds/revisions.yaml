# Generated from src/crd by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: revisions.flotilla.dev
  annotations:
    flotilla.dev/format: "1"
spec:
  group: flotilla.dev
  scope: Cluster
  names:
    kind: Revision
    listKind: RevisionList
    plural: revisions
    singular: revision
    shortNames:
      - flr
    categories:
      - flotilla
  versions:
    - name: v1
      served: true
      storage: true
      selectableFields:
        - jsonPath: .spec.unitName
      additionalPrinterColumns:
        - name: Unit
          type: string
          jsonPath: .spec.unitName
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: One version of what a Unit runs. Immutable, named by its hash, and written by the scheduler.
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
                - unitName
                - content
              properties:
                unitName:
                  type: string
                  description: The Unit's systemd name; a template's has no instance.
                content:
                  type: string
                  description: The unit file.
                files:
                  description: Files delivered with it.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 524288
                  x-kubernetes-validations:
                    - rule: self.all(key, key.matches(r'^[A-Za-z0-9_][A-Za-z0-9_.-]*$'))
                      message: each key must match ^[A-Za-z0-9_][A-Za-z0-9_.-]*$
                  maxProperties: 64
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
                    x-kubernetes-preserve-unknown-fields: true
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
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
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
                  x-kubernetes-preserve-unknown-fields: true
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
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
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
                  x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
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
                        x-kubernetes-preserve-unknown-fields: true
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
                        x-kubernetes-preserve-unknown-fields: true
                      env:
                        description: Also put it into this variable, without a final line break. The value must be text.
                        type: string
                        maxLength: 255
                        pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                    x-kubernetes-preserve-unknown-fields: true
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
                    x-kubernetes-preserve-unknown-fields: true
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
                    x-kubernetes-preserve-unknown-fields: true
                  maxProperties: 64
                dropIn:
                  description: Makes `content` a drop-in of this name for `unitName`, which is a unit of the host's own.
                  type: string
                  maxLength: 255
                  pattern: ^[A-Za-z0-9_][A-Za-z0-9_.@+:-]*\.conf$
                quadlet:
                  description: "`content` is a Quadlet file of this type."
                  type: string
                  enum:
                    - container
                    - volume
                    - network
                    - pod
                signed:
                  description: "For a signed Unit: the signature, and the other fields that it covers."
                  type: object
                  required:
                    - signature
                  properties:
                    signature:
                      type: string
                      description: The Unit's signature.
                    instances:
                      description: As in the Unit.
                      maxItems: 10000
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 255
                        pattern: ^[A-Za-z0-9:_.\\@-]+$
                    persistent:
                      description: As in the Unit.
                      type: boolean
                    onMachineLoss:
                      description: As in the Unit.
                      type: string
                      enum:
                        - move
                        - fence
                        - wait
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
