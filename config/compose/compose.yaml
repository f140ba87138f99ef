# The exporter, Prometheus and Grafana on one machine. See docs/deployment.md.
name: sched-exporter

services:
  exporter:
    build: ../..
    environment:
      SCHED_EXPORTER_INGEST_TOKEN: ${SCHED_EXPORTER_INGEST_TOKEN:?choose a token for posting events}
      # A published port is not the container's loopback, so only a token keeps other sites' pages out.
      SCHED_EXPORTER_READ_TOKEN: ${SCHED_EXPORTER_READ_TOKEN:?choose a token for reading metrics and reports}
    ports: ["127.0.0.1:10477:10477"]
    volumes: ["exporter:/var/lib/sched-exporter"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # The exporter gives requests in flight 30 seconds.
    stop_grace_period: 40s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/recording-rules.yml:/etc/prometheus/recording-rules.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    secrets: [read-token]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dashboard.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/sched-exporter.yml:ro
      - ../grafana:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  read-token:
    environment: SCHED_EXPORTER_READ_TOKEN

volumes:
  exporter:
  prometheus:
  grafana:
