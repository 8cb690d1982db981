apiVersion: v1
kind: Service
metadata:
  name: limner
spec:
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8000, targetPort: http}
---
# Resolves to every ready pod, so that a client can balance calls and not only connections.
apiVersion: v1
kind: Service
metadata:
  name: limner-headless
spec:
  clusterIP: None
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8000, targetPort: http}
    - {name: metrics, port: 9464, targetPort: metrics}
