apiVersion: apps/v1
kind: Deployment
metadata:
  name: pbv
  labels:
    app.kubernetes.io/name: pbv
spec:
  replicas: 2
  # A new pod may have to compile kernels and restore a large PBV before an old one can go.
  progressDeadlineSeconds: 1800
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: pbv
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pbv
    spec:
      automountServiceAccountToken: false
      # A Service named pbv would otherwise add variables that start with PBV_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pbv
      containers:
        - name: worker
          image: pbv-worker
          args: [run]
          env:
            - {name: PBV_BOOTSTRAP_SERVERS, value: "kafka:9092"}
            - {name: PBV_TOPIC, value: transactions}
            - {name: PBV_KAFKA_CONFIG, value: /etc/pbv/kafka.properties}
            - {name: PBV_LOG_FORMAT, value: json}
            - {name: PBV_MEMORY, value: 256MiB}
            - {name: PBV_QUERY_MEMORY, value: 512MiB}
            # Without a limit on CPU, the default is every core of the node.
            - {name: PBV_THREADS, value: "2"}
          resources:
            requests:
              cpu: "1"
              # 280 MiB + 1.5 x PBV_MEMORY
              memory: 664Mi
            limits:
              # 512 MiB + 2 x PBV_MEMORY + PBV_QUERY_MEMORY
              memory: 1536Mi
          ports:
            - {name: metrics, containerPort: 9464}
          # /healthz answers while the worker compiles and restores, so a long restore is never cut short.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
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
        # kubectl create secret generic pbv-kafka --from-file=kafka.properties
        - name: kafka
          secret: {secretName: pbv-kafka, defaultMode: 0440}
