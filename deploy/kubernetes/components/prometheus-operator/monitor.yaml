apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: limner
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: limner}
  endpoints:
    - {port: metrics, interval: 15s}
