# Generated from src/crd by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sources.flotilla.dev
  annotations:
    flotilla.dev/format: "1"
spec:
  group: flotilla.dev
  scope: Cluster
  names:
    kind: Source
    listKind: SourceList
    plural: sources
    singular: source
    shortNames:
      - fls
    categories:
      - flotilla
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ref
          type: string
          jsonPath: .spec.ref
        - name: Commit
          type: string
          jsonPath: .status.commit
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Error
          type: string
          jsonPath: .status.lastError
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: A folder of a git repository that the controllers keep applied.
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
                - repo
              properties:
                repo:
                  type: string
                  minLength: 1
                  maxLength: 2048
                  description: The git repository, as `git` would be given it.
                ref:
                  description: "A branch, tag or commit. Default: the remote's HEAD."
                  type: string
                  maxLength: 255
                path:
                  description: "The folder to apply. Default: the top."
                  type: string
                  maxLength: 1024
                prune:
                  description: Delete what this Source created once it is gone from the folder.
                  type: boolean
                allowEmpty:
                  description: Let an empty or missing folder prune everything.
                  type: boolean
                adopt:
                  description: Treat every object in the folder as created by this Source, whoever made it.
                  type: boolean
                suspend:
                  description: Fetch and apply nothing. What it has created stays, and may be edited.
                  type: boolean
                intervalSeconds:
                  description: How often to fetch. Default 60.
                  type: integer
                  minimum: 1
                  maximum: 86400
                  format: int64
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
                commit:
                  description: The last commit that was applied.
                  type: string
                lastError:
                  description: Why the last attempt failed; absent after a success.
                  type: string
              x-kubernetes-preserve-unknown-fields: true
              default:
                observedGeneration: -1
