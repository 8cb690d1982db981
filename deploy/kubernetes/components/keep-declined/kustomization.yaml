# Each pod keeps the pictures that it declines, for as long as it lives.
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
              - name: declined
                emptyDir: {sizeLimit: 2Gi}  # well over LIMNER_KEEP_MIB, as passing it evicts the pod
            containers:
              - name: limner
                env:
                  # A folder of the server's own making, which only its user can read.
                  - {name: LIMNER_KEEP_DECLINED, value: /declined/pictures}
                  - {name: LIMNER_KEEP_MIB, value: "1024"}
                volumeMounts:
                  - {name: declined, mountPath: /declined}
