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

# The first name also matches the classifiers, which had it before their patch, so it stays first.
replicas:
  - { name: stallwatch, count: 3 }
  - { name: stallwatch-classifier, count: 2 }

configMapGenerator:
  - name: stallwatch-pipeline
    behavior: replace
    files: [pipeline.toml=correlator.toml, classifier.toml]
    options:
      disableNameSuffixHash: true
