apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: limner
labels:
  - pairs: {app.kubernetes.io/name: limner}
    includeSelectors: true
resources: [namespace.yaml, deployment.yaml, services.yaml, scaling.yaml, network-policy.yaml]
