# Classifiers and correlators, with Kafka between them and PostgreSQL behind. See docs/scaling.md.
# The Secret stallwatch-secrets holds KAFKA_BROKERS, and the database's URL as STALLWATCH_STORE.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stallwatch
resources:
  - ../shared
  # The correlators keep the name stallwatch, and serve the status page.
  - ../workload
  - classifier

replicas:
  - { name: stallwatch, count: 3 }

configMapGenerator:
  - name: stallwatch-pipeline
    behavior: replace
    files: [pipeline.toml=correlator.toml, classifier.toml]
    options:
      disableNameSuffixHash: true
