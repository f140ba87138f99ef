//! `sched-exporter send`.
