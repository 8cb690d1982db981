# Needs a Secret limner-tls with tls.crt, tls.key and ca.crt, as cert-manager writes them.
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
            volumes:
              - name: tls
                secret: {secretName: limner-tls, defaultMode: 0440}
            containers:
              - name: limner
                env:
                  - {name: LIMNER_TLS_CERT, value: /tls/tls.crt}
                  - {name: LIMNER_TLS_KEY, value: /tls/tls.key}
                  - {name: LIMNER_TLS_CLIENT_CA, value: /tls/ca.crt}
                volumeMounts:
                  - {name: tls, mountPath: /tls, readOnly: true}
