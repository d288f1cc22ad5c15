# Gives the controllers the age key in the Secret flotilla-age, under the name age.key. docs/secrets.md shows its use.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: flotilla-controller
        namespace: flotilla-system
      spec:
        template:
          spec:
            containers:
              - name: controller
                env:
                  - { name: FLOTILLA_AGE_IDENTITY, value: /etc/flotilla/age/age.key }
                volumeMounts:
                  - { name: age, mountPath: /etc/flotilla/age, readOnly: true }
            volumes:
              - name: age
                secret: { secretName: flotilla-age }
