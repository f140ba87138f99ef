apiVersion: v2
name: sched-exporter
description: "Prometheus metrics and reports for cluster schedulers: preemptions, lost work, vetoes and placements"
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [prometheus, exporter, scheduler, preemption]
