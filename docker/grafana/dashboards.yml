apiVersion: 1
providers:
  - name: stallwatch
    type: file
    options:
      path: /etc/grafana/dashboards
