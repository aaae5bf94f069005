# With one pod, this never blocks a drain.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stallwatch
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: stallwatch
