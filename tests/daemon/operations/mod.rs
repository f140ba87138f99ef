//! `send`, and the files for Prometheus, Grafana and deployment.

mod send;
