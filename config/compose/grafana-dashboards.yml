apiVersion: 1
providers:
  - name: sched-exporter
    type: file
    options:
      path: /etc/grafana/dashboards
