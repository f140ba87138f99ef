global:
  scrape_interval: 15s
  evaluation_interval: 15s

# compose.yaml mounts them from ../prometheus.
rule_files:
  - recording-rules.yml
  - alerts.yml

scrape_configs:
  - job_name: sched-exporter
    static_configs:
      - targets: ["exporter:10477"]
