# promtool test rules config/prometheus/alerts.test.yml
# A sample is a minute. Firing alerts are read from ALERTS, so that their texts are not repeated here.
rule_files: [recording-rules.yml, alerts.yml]
evaluation_interval: 1m
# Without an order, an alert reads a recording of this minute in one run and of the last in another.
group_eval_order:
  - sched-exporter-preemption
  - sched-exporter-placement
  - sched-exporter-schedulers
  - sched-exporter-health

tests:
  - name: two exporters each see a tenant lose 6 GPU-hours an hour
    interval: 1m
    input_series:
      - series: sched_preempted_resource_seconds_total{tenant="ml", resource="gpu", instance="a"}
        values: 0+360x70 25200x80
      - series: sched_ended_resource_seconds_total{tenant="ml", resource="gpu", instance="a"}
        values: 0+360x70 25200x80
      - series: sched_preempted_resource_seconds_total{tenant="ml", resource="gpu", instance="b"}
        values: 0+360x70 25200x80
      - series: sched_ended_resource_seconds_total{tenant="ml", resource="gpu", instance="b"}
        values: 0+360x70 25200x80
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedLostWork", alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{tenant="ml", resource="gpu"}', value: 1}
    alert_rule_test:
      - {alertname: SchedLostWork, eval_time: 140m, exp_alerts: []}

  - name: hours of MIG slices keep being lost
    interval: 1m
    input_series:
      - series: sched_preempted_resource_seconds_total{tenant="ml", resource="nvidia.com/mig-1g.10gb", instance="a:10477"}
        values: 0x9 14400x19 28800x19 43200x19 57600x19
      - series: sched_ended_resource_seconds_total{tenant="ml", resource="nvidia.com/mig-1g.10gb", instance="a:10477"}
        values: 0x9 14400x19 28800x19 43200x19 57600x19
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedLostWork", alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{tenant="ml", resource="nvidia.com/mig-1g.10gb"}', value: 1}
    alert_rule_test:
      - alertname: SchedLostWork
        # A minute later, Prometheus 3 leaves the last 0 out of the hour, and 2 does not.
        eval_time: 68m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: ml, resource: nvidia.com/mig-1g.10gb}
            exp_annotations:
              summary: Tenant "ml" lost 12 nvidia.com/mig-1g.10gb-hours to preemption in the last hour.
              description: >-
                Find the jobs that lost most, and who preempted them, on the exporter's page.
                Have them checkpoint more often, or revisit the priorities and quotas of both sides.
              page: http://a:10477/tenant?scheduler=&tenant=ml

  - name: hours of MIG slices in ResourceClaims keep being lost
    interval: 1m
    input_series:
      - series: sched_preempted_resource_seconds_total{tenant="ml", resource="gpu.nvidia.com/mig"}
        values: 0x9 14400x19 28800x19 43200x19 57600x19
      - series: sched_ended_resource_seconds_total{tenant="ml", resource="gpu.nvidia.com/mig"}
        values: 0x9 14400x19 28800x19 43200x19 57600x19
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedLostWork", alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{tenant="ml", resource="gpu.nvidia.com/mig"}', value: 1}

  - name: one 8-GPU job is preempted once, after 70 minutes
    interval: 1m
    input_series:
      - series: sched_preempted_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0x69 33600x110
      - series: sched_ended_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0x69 33600x110
      - series: sched_preempted_tasks_total{tenant="ml", job_name="train"}
        values: 0x69 1x110
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[3h])", eval_time: 3h, exp_samples: []}

  - name: one 8-GPU job loses a week
    interval: 1m
    input_series:
      - series: sched_preempted_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0x4 4838400x30
      - series: sched_ended_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0x4 4838400x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedLostWork", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{tenant="ml", resource="gpu"}', value: 1}

  - name: one gang of 32 young pods is preempted once, over two minutes
    interval: 1m
    input_series:
      - series: sched_preempted_runtime_seconds_bucket{tenant="ml", le="300"}
        values: 0x8 8 20 32x60
      - series: sched_preempted_runtime_seconds_count{tenant="ml"}
        values: 0x8 8 20 32x60
      - series: sched_preempted_tasks_total{tenant="ml", job_name="train"}
        values: 0x8 8 20 32x60
      - series: sched_preempted_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0x8 15360 38400 61440x60
      - series: sched_ended_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0x8 15360 38400 61440x60
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[1h])", eval_time: 1h, exp_samples: []}

  - name: an 8-GPU job is killed every 2 minutes for 4 hours, beside one that saves its work
    interval: 1m
    input_series:
      - series: sched_preempted_tasks_total{tenant="ml", job_name="train"}
        values: 0+0.5x240 120x30
      - series: sched_preempted_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0+480x240 115200x30
      - series: sched_ended_resource_seconds_total{tenant="ml", job_name="train", resource="gpu"}
        values: 0+480x240 115200x30
      - series: sched_preempted_tasks_total{tenant="ml", job_name="saves"}
        values: 0+0.5x270
      - series: sched_preempted_resource_seconds_total{tenant="ml", job_name="saves", resource="cpu"}
        values: 0+10x270
      - series: sched_ended_resource_seconds_total{tenant="ml", job_name="saves", resource="cpu"}
        values: 0+60x270
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedJobKeepsLosing", alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{tenant="ml", job_name="train"}', value: 1}
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedJobKeepsLosing", alertstate="firing"})
        eval_time: 4h
        exp_samples:
          - {labels: '{tenant="ml", job_name="train"}', value: 1}
    alert_rule_test:
      - {alertname: SchedJobKeepsLosing, eval_time: 20m, exp_alerts: []}
      - {alertname: SchedJobKeepsLosing, eval_time: 265m, exp_alerts: []}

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
        eval_time: 55m
        exp_samples:
          - {labels: '{job_name="big"}', value: 1}
    alert_rule_test:
      - {alertname: SchedJobStarving, eval_time: 40m, exp_alerts: []}
      - {alertname: SchedJobStarving, eval_time: 70m, exp_alerts: []}

  - name: a job waits for hours and is no longer tried, while another queue keeps moving
    interval: 1m
    external_labels: {exporter_url: "https://sched.example"}
    input_series:
      - series: sched_pending_since_timestamp_seconds{scheduler="east", tenant="r&d", job_name="a b/\"c\""}
        values: 60x180
      - series: sched_pending_tasks{scheduler="east", tenant="r&d", job_name="a b/\"c\""}
        values: 2x180
      - series: sched_pending_since_timestamp_seconds{job_name="moving"}
        values: 0+60x180
    alert_rule_test:
      - {alertname: SchedJobStarving, eval_time: 55m, exp_alerts: []}
      - alertname: SchedJobStarving
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, scheduler: east, tenant: r&d, job_name: a b/"c"}
            exp_annotations:
              summary: Job "a b/"c"" of tenant "r&d" has had tasks waiting for about an hour or more.
              description: >-
                The job's page says what it waits for. Change its request or constraints, raise its
                quota, lift its gate, or add nodes that fit.
              page: https://sched.example/job?job=a+b%2F%22c%22&scheduler=east&tenant=r%26d

  - name: a job keeps failing while other jobs overflow
    interval: 1m
    input_series:
      - series: sched_placement_attempts_total{job_name="big", phase="scheduling", outcome="unassigned"}
        values: 0+1x70
      - series: sched_placement_attempts_total{job_name="(other)", phase="scheduling", outcome="assigned"}
        values: 0+9x70
      - series: sched_placement_attempts_total{job_name="(other)", phase="scheduling", outcome="unassigned"}
        values: 0+9x70
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedJobStarving", alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{job_name="big"}', value: 1}

  - name: a job fails for 45 minutes and is then deleted
    interval: 1m
    input_series:
      - series: sched_placement_attempts_total{job_name="gone", phase="scheduling", outcome="unassigned"}
        values: 0+1x45 45x75
      - series: sched_pending_tasks{job_name="gone"}
        values: 1x45 stale
      - series: sched_pending_since_timestamp_seconds{job_name="gone"}
        values: 0x45 stale
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[2h])", eval_time: 2h, exp_samples: []}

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

  - name: the history fails once, and later for good
    interval: 1m
    input_series:
      - series: sched_exporter_history_up{instance="a"}
        values: 1 0 1x8 0x20
      - series: sched_exporter_history_lag_seconds{instance="a"}
        values: 0x10 60+60x20
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedHistoryFailing", alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{instance="a"}', value: 1}
    alert_rule_test:
      - {alertname: SchedHistoryFailing, eval_time: 4m, exp_alerts: []}
      - {alertname: SchedHistoryLagging, eval_time: 30m, exp_alerts: []}

  - name: the history falls behind in an import, and later for good
    interval: 1m
    input_series:
      - series: sched_exporter_history_up{instance="a"}
        values: 1x30
      - series: sched_exporter_history_lag_seconds{instance="a"}
        values: 0 90x4 0x4 120x20
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedHistoryLagging", alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{instance="a"}', value: 1}
    alert_rule_test:
      - {alertname: SchedHistoryLagging, eval_time: 5m, exp_alerts: []}
      - {alertname: SchedHistoryLagging, eval_time: 15m, exp_alerts: []}

  - name: a source lacks a right for half an hour
    interval: 1m
    input_series:
      - series: sched_exporter_source_shortfall{source="kubernetes", missing="resourceclaims"}
        values: 1x30 0x5
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedSourceShortfall", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{source="kubernetes", missing="resourceclaims"}', value: 1}
    alert_rule_test:
      - {alertname: SchedSourceShortfall, eval_time: 10m, exp_alerts: []}
      - {alertname: SchedSourceShortfall, eval_time: 33m, exp_alerts: []}

  - name: Slurm has had the wrong token from its first day
    interval: 1m
    input_series:
      - series: sched_exporter_refused_requests_total{instance="a:10477", reason="bad_token"}
        values: 0+2x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="SchedAccessRefused", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a:10477", reason="bad_token"}', value: 1}
    alert_rule_test:
      - alertname: SchedAccessRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "a:10477", reason: bad_token}
            exp_annotations:
              summary: The exporter a:10477 keeps turning a client away (bad_token).
              description: >-
                If it is a scheduler, none of its events are counted, and the exporter's log and page
                name it. Give the client the right token, or one whose limits allow what it sends.
              page: http://a:10477/

  - name: a browser is asked for its password once
    interval: 1m
    input_series:
      - series: sched_exporter_refused_requests_total{reason="bad_token"}
        values: 0 3x30
    alert_rule_test:
      - {alertname: SchedAccessRefused, eval_time: 10m, exp_alerts: []}
      - {alertname: SchedAccessRefused, eval_time: 17m, exp_alerts: []}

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
