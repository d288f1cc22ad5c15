nameReference:
  - version: v1
    kind: ConfigMap
    fieldSpecs:
      - group: flotilla.dev
        kind: Unit
        path: spec/filesFrom/configMap
