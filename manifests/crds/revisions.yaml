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
