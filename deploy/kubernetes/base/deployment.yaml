apiVersion: apps/v1
kind: Deployment
metadata:
  name: limner
spec:
  # An old pod goes only when every client can know of its successor: a cluster's DNS may be 30
  # seconds behind, and a stock gRPC client looks a name up at most every 30.
  minReadySeconds: 65
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    spec:
      automountServiceAccountToken: false
      # Or the Service "limner" would set LIMNER_PORT=tcp://..., which the server reads as --port.
      enableServiceLinks: false
      # The drain delay and the grace period below, with 5 seconds to spare.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: limner}
      containers:
        - name: limner
          image: limner:0.2.0
          env:
            - {name: LIMNER_DRAIN_DELAY, value: "5"}
            - {name: LIMNER_GRACE_PERIOD, value: "20"}
            # Clients look the name up again as they reconnect. Keep this under minReadySeconds.
            - {name: LIMNER_MAX_CONNECTION_AGE, value: "60"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 3
          # The CPU limit sets the number of workers. Allow 256Mi, 1280Mi for each worker, and room
          # for your own models: docs/deploying.md has the sum.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
