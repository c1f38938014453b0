apiVersion: 1
providers:
  - name: Plumewatch
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
