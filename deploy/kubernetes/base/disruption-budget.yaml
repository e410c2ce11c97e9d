apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: digit-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: digit-server
