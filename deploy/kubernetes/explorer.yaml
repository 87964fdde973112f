# The explorer and the HTTP API. It holds no data: it asks the workers through Kafka.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pbv-explorer
  labels:
    app.kubernetes.io/name: pbv-explorer
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pbv-explorer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pbv-explorer
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: explorer
          image: pbv-worker
          args: [serve]
          env:
            - {name: PBV_BOOTSTRAP_SERVERS, value: "kafka:9092"}
            - {name: PBV_KAFKA_CONFIG, value: /etc/pbv/kafka.properties}
            - {name: PBV_ADDRESS, value: "0.0.0.0:9465"}
            # kubectl create secret generic pbv-explorer --from-literal=token="$(openssl rand -hex 24)"
            - name: PBV_TOKEN
              valueFrom:
                secretKeyRef: {name: pbv-explorer, key: token}
          resources:
            requests:
              cpu: 100m
              memory: 192Mi
            limits:
              # A reply is held whole, at several times its size.
              memory: 2Gi
          ports:
            - {name: http, containerPort: 9465}
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: kernels, mountPath: /var/cache/pbv}
            - {name: kafka, mountPath: /etc/pbv, readOnly: true}
      volumes:
        - name: kernels
          emptyDir: {sizeLimit: 256Mi}
        - name: kafka
          secret: {secretName: pbv-kafka, defaultMode: 0440}
