apiVersion: v1
kind: Service
metadata:
  name: stallwatch
spec:
  selector:
    app.kubernetes.io/name: stallwatch
    app.kubernetes.io/component: service
  ports:
    - { name: http, port: 9464, targetPort: http }
---
# The status page names people and workloads of the whole fleet, and has no token by default.
# This lets in the namespace's own pods and Google's collectors. `kubectl port-forward` still works.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stallwatch
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: stallwatch
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: [gke-gmp-system, gmp-system]
      ports:
        - port: 9464
