apiVersion: 1
providers:
  - name: pbv
    type: file
    options:
      path: /etc/grafana/dashboards
