# What every layout has beside its pods. Apply ../single, ../standby or ../replicas, not this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - access.yaml
  - network.yaml
  - monitoring.yaml
  - budget.yaml

configMapGenerator:
  # Its name changes with its content, which restarts the pods.
  - name: stallwatch-settings
    literals:
      - PUBSUB_SUBSCRIPTION=projects/PROJECT_ID/subscriptions/stallwatch
  # Its name stays, because a running service reloads its policy and routes.
  - name: stallwatch-pipeline
    files: [pipeline.toml]
    options:
      disableNameSuffixHash: true
