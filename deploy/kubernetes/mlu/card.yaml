# One card for each pod, from Cambricon's device plugin.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: digit-server
spec:
  strategy:
    rollingUpdate:  # there may be no spare card for an extra pod to start on
      maxSurge: 0
      maxUnavailable: 1
  template:
    spec:
      containers:
        - name: server
          image: digit-server-mlu
          resources:
            requests:
              memory: 2Gi
            limits:
              memory: 6Gi
              # cambricon.com/mlu370 where the plugin runs with --enable-device-type
              cambricon.com/mlu: "1"
