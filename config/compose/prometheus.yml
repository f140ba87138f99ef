global:
  scrape_interval: 15s
  evaluation_interval: 15s

# compose.yaml mounts them from ../prometheus.
rule_files:
  - recording-rules.yml
  - alerts.yml

scrape_configs:
  - job_name: sched-exporter
    authorization:
      credentials_file: /run/secrets/read-token
    static_configs:
      - targets: ["exporter:10477"]
