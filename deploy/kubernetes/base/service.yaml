apiVersion: v1
kind: Service
metadata:
  name: digit-server
spec:
  selector:
    app.kubernetes.io/name: digit-server
  ports:
    - name: http
      port: 80
      targetPort: http
