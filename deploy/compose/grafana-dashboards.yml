apiVersion: 1
providers:
  - name: kubefold
    folder: kubefold
    type: file
    options:
      path: /etc/grafana/dashboards
