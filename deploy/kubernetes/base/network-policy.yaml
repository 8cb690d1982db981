# Calls come from this namespace and from those labelled limner/client=true; scrapes from any pod.
# Nothing goes out: to export traces, add an egress rule for DNS and the collector.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: limner
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: limner}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: grpc}, {port: http}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: limner}
        - namespaceSelector:
            matchLabels: {limner/client: "true"}
    - ports: [{port: metrics}]
      from:
        - namespaceSelector: {}
