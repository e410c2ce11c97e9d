apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: digit-server
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: digit-server
  minReplicas: 2
  maxReplicas: 8
  metrics:
    # CPU is the measure on an MLU too, since images are decoded and framed on the host.
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
