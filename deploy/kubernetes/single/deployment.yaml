apiVersion: apps/v1
kind: Deployment
metadata:
  name: stallwatch
spec:
  # The old pod lets go of the disk before the new one starts.
  strategy:
    type: Recreate
  template:
    spec:
      containers:
        - name: stallwatch
          volumeMounts:
            - { name: state, mountPath: /var/lib/stallwatch }
      volumes:
        - name: state
          persistentVolumeClaim: { claimName: stallwatch-state }
