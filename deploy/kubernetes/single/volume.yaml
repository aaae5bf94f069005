apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: stallwatch-state
spec:
  # ReadWriteOnce would still let two pods on one node share it.
  accessModes: [ReadWriteOncePod]
  storageClassName: standard-rwo
  resources:
    requests:
      storage: 10Gi
