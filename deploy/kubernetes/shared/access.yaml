apiVersion: v1
kind: Namespace
metadata:
  name: stallwatch
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# It has no role in the cluster: stallwatch never calls the Kubernetes API.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stallwatch
  annotations:
    iam.gke.io/gcp-service-account: stallwatch@PROJECT_ID.iam.gserviceaccount.com
automountServiceAccountToken: false
