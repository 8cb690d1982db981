apiVersion: v1
kind: Service
metadata:
  name: limner
spec:
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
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
    - {name: metrics, port: 9464, targetPort: metrics}
