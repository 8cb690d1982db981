# The dashboard, labelled for the sidecar that kube-prometheus-stack runs beside Grafana.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: limner-dashboard
    files: [limner.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
