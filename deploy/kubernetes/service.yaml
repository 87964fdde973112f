# For scraping only: requests come through Kafka. Headless, since each worker must be scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: pbv
  labels:
    app.kubernetes.io/name: pbv
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: pbv
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
