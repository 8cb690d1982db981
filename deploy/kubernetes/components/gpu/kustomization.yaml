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
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: limner
                image: limner:0.1.0-gpu
                resources:
                  requests: {cpu: "1", memory: 3Gi}
                  limits: {cpu: "2", memory: 6Gi, nvidia.com/gpu: "1"}
