apiVersion: apps/v1
kind: Deployment
metadata:
  name: digit-server
spec:
  # No `replicas`: the autoscaler owns that number.
  selector:
    matchLabels:
      app.kubernetes.io/name: digit-server
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: digit-server
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # a Service called "digits" would set DIGITS_PORT to a URL
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: digit-server
          ports:
            - name: http
              containerPort: 8000
          envFrom:
            - secretRef:  # DIGITS_API_KEY and DIGITS_ADMIN_TOKEN
                name: digit-server
                optional: true
          resources:
            requests:
              cpu: "1"
              memory: 512Mi
            limits:
              memory: 2Gi  # one worker, decoding the largest images it accepts
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:  # keep listening until the Service has stopped sending requests here
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: store, mountPath: /model_store}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: store
          persistentVolumeClaim:
            claimName: digit-server-store
        - name: tmp
          emptyDir: {}
