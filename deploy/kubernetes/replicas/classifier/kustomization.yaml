apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../workload

labels:
  - pairs:
      app.kubernetes.io/component: classifier
    includeSelectors: true

patches:
  - target: { kind: Deployment }
    options: { allowNameChange: true }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: stallwatch-classifier
      spec:
        template:
          spec:
            containers:
              - name: stallwatch
                args: [run, /etc/stallwatch/classifier.toml, --log-format, json]
