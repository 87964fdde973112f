apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pbv
  labels:
    app.kubernetes.io/name: pbv
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: pbv
