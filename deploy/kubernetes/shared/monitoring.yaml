# For Google Cloud Managed Service for Prometheus, which Autopilot always runs.
apiVersion: monitoring.googleapis.com/v1
kind: PodMonitoring
metadata:
  name: stallwatch
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stallwatch
  endpoints:
    - port: http
      interval: 30s
