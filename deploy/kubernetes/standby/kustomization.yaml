# An active pod and a standby on one PostgreSQL database. See docs/scaling.md.
# The Secret stallwatch-secrets holds its URL as STALLWATCH_STORE.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stallwatch
resources:
  - ../shared
  - ../workload

replicas:
  - { name: stallwatch, count: 2 }
