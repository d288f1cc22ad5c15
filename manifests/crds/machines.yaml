# Generated from src/crd by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.flotilla.dev
  annotations:
    flotilla.dev/format: "1"
spec:
  group: flotilla.dev
  scope: Cluster
  names:
    kind: Machine
    listKind: MachineList
    plural: machines
    singular: machine
    shortNames:
      - flm
    categories:
      - flotilla
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Cordoned
          type: boolean
          jsonPath: .spec.unschedulable
        - name: Drained
          type: string
          jsonPath: .status.conditions[?(@.type=="Drained")].status
        - name: Address
          type: string
          jsonPath: .status.agent.address
        - name: Version
          type: string
          jsonPath: .status.agent.version
        - name: Node-Cordoned
          type: boolean
          jsonPath: .status.node.unschedulable
          priority: 1
        - name: ID
          type: string
          jsonPath: .status.agent.id
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A host that runs units. Its agent creates it, or a user declares it beforehand.
          type: object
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
              properties:
                metadata:
                  description: Metadata for placement rules. It overrides the agent's and the node's; an empty value removes a key.
                  type: object
                  additionalProperties:
                    type: string
                unschedulable:
                  description: "Cordoned: takes no new instances, except of global units."
                  type: boolean
                drain:
                  description: Cordoned, and its instances move away. Global and `wait` units stay.
                  type: boolean
                rebalance:
                  description: Each new value lets the machine hand instances to emptier ones, once.
                  type: string
                reserved:
                  description: Capacity that Units may not claim.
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
                leave:
                  description: The agent unloads every unit, deletes this Machine and exits.
                  type: boolean
                acceptStore:
                  description: Set to `status.agent.hold.token` to let the agent obey a new or restored store.
                  type: string
            status:
              description: What was last observed.
              type: object
              properties:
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
                agent:
                  description: Written by the agent; absent until it joins.
                  type: object
                  required:
                    - id
                    - bootID
                    - version
                    - format
                  properties:
                    id:
                      type: string
                      description: The host's machine ID.
                    bootID:
                      type: string
                      description: Changes with each boot.
                    address:
                      description: The advertised address.
                      type: string
                    metadata:
                      description: Metadata that the agent was started with.
                      type: object
                      additionalProperties:
                        type: string
                    capacity:
                      description: The host's CPU and memory.
                      type: object
                      required:
                        - cpuMillis
                        - memoryBytes
                      properties:
                        cpuMillis:
                          type: integer
                          minimum: 0
                          description: Thousandths of a core.
                          format: int64
                        memoryBytes:
                          type: integer
                          minimum: 0
                          description: Bytes of memory.
                          format: int64
                      x-kubernetes-preserve-unknown-fields: true
                    version:
                      type: string
                      description: The agent's version.
                    format:
                      type: integer
                      description: The newest store format that the agent reads.
                      format: int64
                    features:
                      description: The Unit's newer fields that the agent supports. An instance that uses another waits.
                      type: array
                      items:
                        type: string
                    hold:
                      description: Present while the agent distrusts the store and stops nothing.
                      type: object
                      required:
                        - token
                        - message
                      properties:
                        token:
                          type: string
                          description: The value for `spec.acceptStore`.
                        message:
                          type: string
                          description: What is wrong with the store.
                        stops:
                          description: The units that accepting the store would stop.
                          type: object
                          required:
                            - count
                            - first
                          properties:
                            count:
                              type: integer
                              description: How many there are.
                              format: int64
                            first:
                              type: array
                              description: The systemd names of the first 100.
                              items:
                                type: string
                          x-kubernetes-preserve-unknown-fields: true
                        changes:
                          description: The units that it would change, and perhaps restart.
                          type: object
                          required:
                            - count
                            - first
                          properties:
                            count:
                              type: integer
                              description: How many there are.
                              format: int64
                            first:
                              type: array
                              description: The systemd names of the first 100.
                              items:
                                type: string
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    problem:
                      description: Trouble with systemd or the host.
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                node:
                  description: Copied from the Kubernetes node of the same name.
                  type: object
                  properties:
                    labels:
                      description: The node's labels, which count as metadata.
                      type: object
                      additionalProperties:
                        type: string
                    unschedulable:
                      description: Whether the node is cordoned.
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
                rebalanced:
                  description: The last `spec.rebalance` that was carried out.
                  type: string
              x-kubernetes-preserve-unknown-fields: true
