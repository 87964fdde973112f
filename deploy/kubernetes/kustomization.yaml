apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - disruption-budget.yaml
  - explorer.yaml
  - explorer-service.yaml
  - service.yaml
images:
  - name: pbv-worker
    newName: registry.example.com/pbv-worker
    newTag: 0.1.0
