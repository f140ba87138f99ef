# Scrapes an exporter on this machine: prometheus --config.file=config/prometheus/prometheus.yml
global:
  # At most half of the exporter's web.new-series-hold, which is 2m by default.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - recording-rules.yml
  - alerts.yml

scrape_configs:
  - job_name: sched-exporter
    static_configs:
      # List each exporter by its own address, never a load balancer's.
      - targets: ["127.0.0.1:10477"]
