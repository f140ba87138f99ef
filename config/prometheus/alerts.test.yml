# promtool test rules config/prometheus/alerts.test.yml
# A sample is a minute. Firing alerts are read from ALERTS, so that their texts are not repeated here.
rule_files: [recording-rules.yml, alerts.yml]
evaluation_interval: 1m

tests:
  - name: two exporters see a tenant lose 5 GPU-hours each
    interval: 1m
    input_series:
      - series: sched_preempted_resource_seconds_total{tenant="ml", resource="gpu", instance="a"}
        values: 0x4 18000x90
      - series: sched_ended_resource_seconds_total{tenant="ml", resource="gpu", instance="a"}
        values: 0x4 18000x90
      - series: sched_preempted_resource_seconds_total{tenant="ml", resource="gpu", instance="b"}
        values: 0x4 18000x90
      - series: sched_ended_resource_seconds_total{tenant="ml", resource="gpu", instance="b"}
        values: 0x4 18000x90
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedLostWork", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{tenant="ml", resource="gpu"}', value: 1}
    alert_rule_test:
      - {alertname: SchedLostWork, eval_time: 75m, exp_alerts: []}

  - name: a small loss, a small share of much work, and bytes
    interval: 1m
    input_series:
      - series: sched_preempted_resource_seconds_total{tenant="small", resource="cpu"}
        values: 0x4 36000x30
      - series: sched_ended_resource_seconds_total{tenant="small", resource="cpu"}
        values: 0x4 36000x30
      - series: sched_preempted_resource_seconds_total{tenant="small", resource="memory_bytes"}
        values: 0x4 1e15x30
      - series: sched_ended_resource_seconds_total{tenant="small", resource="memory_bytes"}
        values: 0x4 1e15x30
      - series: sched_preempted_resource_seconds_total{tenant="large", resource="gpu"}
        values: 0x4 36000x30
      - series: sched_ended_resource_seconds_total{tenant="large", resource="gpu"}
        values: 0x4 3600000x30
    alert_rule_test:
      - {alertname: SchedLostWork, eval_time: 15m, exp_alerts: []}

  - name: most victims are young, under Prometheus 2 and 3
    interval: 1m
    input_series:
      - series: sched_preempted_runtime_seconds_bucket{tenant="two", le="300"}
        values: 0+2x40
      - series: sched_preempted_runtime_seconds_count{tenant="two"}
        values: 0+3x40
      - series: sched_preempted_runtime_seconds_bucket{tenant="three", le="300.0"}
        values: 0+2x40
      - series: sched_preempted_runtime_seconds_count{tenant="three"}
        values: 0+3x40
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedThrashing", alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{tenant="two"}', value: 1}
          - {labels: '{tenant="three"}', value: 1}

  - name: young victims are a minority, or few
    interval: 1m
    input_series:
      - series: sched_preempted_runtime_seconds_bucket{tenant="old", le="300"}
        values: 0+2x40
      - series: sched_preempted_runtime_seconds_bucket{tenant="old", le="3600"}
        values: 0+9x40
      - series: sched_preempted_runtime_seconds_count{tenant="old"}
        values: 0+9x40
      - series: sched_preempted_runtime_seconds_bucket{tenant="few", le="300"}
        values: 0x9 5x30
      - series: sched_preempted_runtime_seconds_count{tenant="few"}
        values: 0x9 5x30
    alert_rule_test:
      - {alertname: SchedThrashing, eval_time: 30m, exp_alerts: []}

  - name: a job evicts, and is assigned only in trials
    interval: 1m
    input_series:
      - series: sched_preemptor_tasks_total{job_name="big"}
        values: 0+1x40
      - series: sched_placement_attempts_total{job_name="big", phase="preemption", outcome="assigned"}
        values: 0+1x40
      - series: sched_placement_attempts_total{job_name="web", phase="scheduling", outcome="assigned"}
        values: 0+1x40
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedFutilePreemption", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{job_name="big"}', value: 1}
    alert_rule_test:
      - {alertname: SchedFutilePreemption, eval_time: 10m, exp_alerts: []}

  - name: the hold delays the placement of one job and the eviction of another
    interval: 1m
    input_series:
      - series: sched_preemptor_tasks_total{job_name="new"}
        values: 5x4 6x70
      - series: sched_placement_attempts_total{job_name="new", phase="scheduling", outcome="assigned"}
        values: _x6 0 0 0 1x65
      - series: sched_preemptor_tasks_total{job_name="old"}
        values: _x5 0 0 0 1x65
      - series: sched_placement_attempts_total{job_name="old", phase="scheduling", outcome="assigned"}
        values: 5x4 6x70
    alert_rule_test:
      - {alertname: SchedFutilePreemption, eval_time: 7m, exp_alerts: []}
      - {alertname: SchedFutilePreemption, eval_time: 21m, exp_alerts: []}
      - {alertname: SchedFutilePreemption, eval_time: 36m, exp_alerts: []}
      - {alertname: SchedFutilePreemption, eval_time: 46m, exp_alerts: []}

  - name: the preemptor has no name, or placements are not reported or have lost theirs
    interval: 1m
    input_series:
      - series: sched_preemptor_tasks_total{job_name="(unknown)"}
        values: 0+1x40
      - series: sched_preemptor_tasks_total{job_name="(other)"}
        values: 0+1x40
      - series: sched_placement_attempts_total{job_name="web", phase="scheduling", outcome="assigned"}
        values: 0+1x40
      - series: sched_preemptor_tasks_total{scheduler="mute", job_name="big"}
        values: 0+1x40
      - series: sched_preemptor_tasks_total{scheduler="full", job_name="big"}
        values: 0+1x40
      - series: sched_placement_attempts_total{scheduler="full", job_name="(other)", phase="scheduling", outcome="assigned"}
        values: 0+1x40
    alert_rule_test:
      - {alertname: SchedFutilePreemption, eval_time: 30m, exp_alerts: []}

  - name: a job fails, is heard of every half hour, and is placed at last
    interval: 1m
    input_series:
      - series: sched_placement_attempts_total{job_name="big", phase="scheduling", outcome="unassigned"}
        values: 0 1x29 2x29 3x29
      - series: sched_placement_attempts_total{job_name="big", phase="scheduling", outcome="assigned"}
        values: _x62 0 0 0 1x25
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedJobStarving", alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{job_name="big"}', value: 1}
    alert_rule_test:
      - {alertname: SchedJobStarving, eval_time: 40m, exp_alerts: []}
      - {alertname: SchedJobStarving, eval_time: 70m, exp_alerts: []}

  - name: one job is placed now and then, and one failed once and was cancelled
    interval: 1m
    input_series:
      - series: sched_placement_attempts_total{job_name="busy", phase="scheduling", outcome="unassigned"}
        values: 0+5x90
      - series: sched_placement_attempts_total{job_name="busy", phase="scheduling", outcome="assigned"}
        values: _x20 0 0 0 1x29 2x40
      - series: sched_placement_attempts_total{job_name="gone", phase="scheduling", outcome="unassigned"}
        values: 0 0 0 1x90
    alert_rule_test:
      - {alertname: SchedJobStarving, eval_time: 47m, exp_alerts: []}
      - {alertname: SchedJobStarving, eval_time: 50m, exp_alerts: []}
      - {alertname: SchedJobStarving, eval_time: 85m, exp_alerts: []}

  - name: an exporter stays down, after a restart that is no alert
    interval: 1m
    input_series:
      - series: up{job="sched-exporter", instance="a"}
        values: 1 0 0 1x6 0x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedExporterDown", alertstate="firing"})
        eval_time: 18m
        exp_samples:
          - {labels: '{job="sched-exporter", instance="a"}', value: 1}
    alert_rule_test:
      - {alertname: SchedExporterDown, eval_time: 2m, exp_alerts: []}
      - {alertname: SchedExporterDown, eval_time: 9m, exp_alerts: []}

  - name: one write fails, and later all do
    interval: 1m
    input_series:
      - series: sched_exporter_store_up{instance="a"}
        values: 1 0 1x8 0x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedStoreFailing", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="a"}', value: 1}
    alert_rule_test:
      - {alertname: SchedStoreFailing, eval_time: 4m, exp_alerts: []}
      - {alertname: SchedStoreFailing, eval_time: 9m, exp_alerts: []}

  - name: one source falls silent; the others are busy, unused or failing
    interval: 1m
    input_series:
      - series: sched_exporter_last_event_timestamp_seconds{source="slurm"}
        values: 60x80
      - series: sched_exporter_last_event_timestamp_seconds{source="api"}
        values: 0+60x80
      - series: sched_exporter_last_event_timestamp_seconds{source="aurora"}
        values: 0x80
      - series: sched_exporter_last_event_timestamp_seconds{source="nomad"}
        values: 60x80
      - series: sched_exporter_source_up{source="nomad"}
        values: 0x80
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedSourceSilent", alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{source="slurm"}', value: 1}
    alert_rule_test:
      - {alertname: SchedSourceSilent, eval_time: 55m, exp_alerts: []}

  - name: one source is down and one flaps; a third reconnects
    interval: 1m
    input_series:
      - series: sched_exporter_source_up{source="nomad"}
        values: 1x9 0x20
      - series: sched_exporter_source_up{source="yarn"}
        values: 1x9 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1
      - series: sched_exporter_source_up{source="kubernetes"}
        values: 1x9 0 0 1x20
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedSourceFailing", alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{source="nomad"}', value: 1}
          - {labels: '{source="yarn"}', value: 1}
    alert_rule_test:
      - {alertname: SchedSourceFailing, eval_time: 13m, exp_alerts: []}

  - name: a source misses something once
    interval: 1m
    input_series:
      - series: sched_exporter_source_gaps_total{source="nomad"}
        values: 0x9 1x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedSourceGap", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{source="nomad"}', value: 1}
    alert_rule_test:
      - {alertname: SchedSourceGap, eval_time: 8m, exp_alerts: []}
      - {alertname: SchedSourceGap, eval_time: 30m, exp_alerts: []}

  - name: input is refused again and again
    interval: 1m
    input_series:
      - series: sched_exporter_events_total{source="api", result="rejected"}
        values: 0+1x30
      - series: sched_exporter_source_dropped_documents_total{source="slurm"}
        values: 0+1x30
      - series: sched_exporter_refused_requests_total{reason="too_large"}
        values: 0+1x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedEventsRefused", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{source="api"}', value: 1}
          - {labels: '{source="slurm"}', value: 1}
          - {labels: '{reason="too_large"}', value: 1}

  - name: one typo, and a browser that asks for what is not there
    interval: 1m
    input_series:
      - series: sched_exporter_events_total{source="api", result="rejected"}
        values: 0 1x30
      - series: sched_exporter_events_total{source="api", result="accepted"}
        values: 0+9x30
      - series: sched_exporter_refused_requests_total{reason="not_found"}
        values: 0+1x30
    alert_rule_test:
      - {alertname: SchedEventsRefused, eval_time: 17m, exp_alerts: []}

  - name: names overflow for a while
    interval: 1m
    input_series:
      - series: sched_exporter_overflow_events_total{instance="a"}
        values: 0x9 40x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedSeriesOverflow", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{instance="a"}', value: 1}
    alert_rule_test:
      - {alertname: SchedSeriesOverflow, eval_time: 8m, exp_alerts: []}
      - {alertname: SchedSeriesOverflow, eval_time: 30m, exp_alerts: []}

  - name: a bad file is mended late
    interval: 1m
    input_series:
      - series: sched_exporter_config_last_reload_successful{instance="a"}
        values: 1 0x14 1x5
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedReloadFailed", alertstate="firing"})
        eval_time: 13m
        exp_samples:
          - {labels: '{instance="a"}', value: 1}
    alert_rule_test:
      - {alertname: SchedReloadFailed, eval_time: 5m, exp_alerts: []}
      - {alertname: SchedReloadFailed, eval_time: 18m, exp_alerts: []}
