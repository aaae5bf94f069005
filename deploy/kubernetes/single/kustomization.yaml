# One pod, with its state in SQLite on a disk. See docs/setup.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stallwatch
resources:
  - ../shared
  - ../workload
  - volume.yaml

configMapGenerator:
  - name: stallwatch-settings
    behavior: merge
    literals:
      - STALLWATCH_STORE=sqlite:///var/lib/stallwatch/state.db

patches:
  - path: deployment.yaml
