apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: limner
resources: [../../base]
components: [../../components/keep-declined]
