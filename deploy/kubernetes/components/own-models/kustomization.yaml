# Serves the .onnx files in a PersistentVolumeClaim limner-models, in place of the bundled ones.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: limner
      spec:
        template:
          spec:
            volumes:
              - name: models
                persistentVolumeClaim: {claimName: limner-models, readOnly: true}
            containers:
              - name: limner
                env:
                  - {name: LIMNER_MODELS, value: /models}
                volumeMounts:
                  - {name: models, mountPath: /models, readOnly: true}
