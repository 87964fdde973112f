# Reach it with `kubectl port-forward service/pbv-explorer 9465`, or through an Ingress with TLS.
apiVersion: v1
kind: Service
metadata:
  name: pbv-explorer
  labels:
    app.kubernetes.io/name: pbv-explorer
spec:
  selector:
    app.kubernetes.io/name: pbv-explorer
  ports:
    - {name: http, port: 9465, targetPort: http}
