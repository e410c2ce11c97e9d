# One store for all pods, which is how they all follow an activation.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: digit-server-store
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
