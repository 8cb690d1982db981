apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # CPU use says little of a GPU's load, and each replica takes a whole GPU.
  - patch: |
      $patch: delete
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata:
        name: limner
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: limner
      spec:
        replicas: 2
        # Frees a GPU before it asks for one, so a rollout needs no spare.
        strategy:
          rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: limner
                image: limner:0.2.0-gpu
                # Four workers feed the GPU's process, whose 3Gi is a guess.
                resources:
                  requests: {cpu: "4", memory: 4Gi}
                  limits: {cpu: "4", memory: 8448Mi, nvidia.com/gpu: "1"}
