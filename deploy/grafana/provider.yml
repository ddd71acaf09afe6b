apiVersion: 1
providers:
  - name: graphtide
    type: file
    options: { path: /etc/grafana/dashboards }
