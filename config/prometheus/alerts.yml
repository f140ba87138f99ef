# Load it with recording-rules.yml. docs/alerts.md explains each alert and its thresholds.
groups:
  - name: sched-exporter-schedulers
    rules:
      # The share alone will not do: it is 100% for a tenant whose tasks end only by preemption.
      - alert: SchedLostWork
        expr: |
          (
               scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h{resource="gpu"} / 3600 > 8
            or scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h{resource="cpu"} / 3600 > 200
            or scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h{resource="cpu_mhz"} / 3600 > 500000
          )
          and scheduler_tenant_resource:sched_preempted_per_ended_resource_seconds:ratio_increase1h > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Tenant "{{ $labels.tenant }}" lost {{ $value | humanize }} {{ $labels.resource }}-hours
            to preemption in the last hour.
          description: >-
            Find the jobs that lost most, and who preempted them, on the exporter's page.
            Have them checkpoint more often, or revisit the priorities and quotas of both sides.

      # Prometheus 3 stores the bound as "300.0".
      - alert: SchedThrashing
        expr: |
          sum by (scheduler, tenant) (increase(sched_preempted_runtime_seconds_bucket{le=~"300|300\\.0"}[30m])) > 20
          >
          sum by (scheduler, tenant) (increase(sched_preempted_runtime_seconds_count[30m])) / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            In 30 minutes, {{ $value | printf "%.0f" }} tasks of tenant "{{ $labels.tenant }}" were
            preempted within five minutes of starting.
          description: >-
            Tasks are placed on capacity that is taken back at once. Look for two tenants that
            preempt each other, or a preemptor that keeps restarting. Guarantee a minimum runtime,
            or keep headroom for the preemptor.

      # A new series reads 0 during its hold, so either side of a join can show late. `for` outlasts
      # the hold, and placements are looked for further back. The last two clauses leave out
      # schedulers that report no placements, or whose placements have lost their job's name.
      - alert: SchedFutilePreemption
        expr: |
          sum by (scheduler, tenant, job_name) (
            increase(sched_preemptor_tasks_total{job_name!="(unknown)", job_name!="(other)"}[30m])
          ) > 0
          unless sum by (scheduler, tenant, job_name) (
            increase(sched_placement_attempts_total{phase="scheduling", outcome="assigned"}[40m])
          ) > 0
          unless on (scheduler)
            increase(sched_placement_attempts_total{phase="scheduling", outcome="assigned", job_name="(other)"}[40m]) > 0
          and on (scheduler) sched_placement_attempts_total{phase="scheduling"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Job "{{ $labels.job_name }}" of tenant "{{ $labels.tenant }}" evicts other tasks but is
            never placed.
          description: >-
            See the job's vetoes on the exporter's page. It may need something that eviction does
            not free, lose the room to another job, or wait for victims that do not exit. Hold the
            job or lower its priority until it fits.

      # `for` outlasts the window, so one failed attempt of a job that is then cancelled is no alert.
      - alert: SchedJobStarving
        expr: |
          sum by (scheduler, tenant, job_name) (
            increase(sched_placement_attempts_total{phase="scheduling", outcome="unassigned", job_name!="(other)"}[40m])
          ) > 0
          unless sum by (scheduler, tenant, job_name) (
            increase(sched_placement_attempts_total{phase="scheduling", outcome="assigned"}[50m])
          ) > 0
          unless on (scheduler)
            increase(sched_placement_attempts_total{phase="scheduling", outcome="assigned", job_name="(other)"}[50m]) > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: >-
            Job "{{ $labels.job_name }}" of tenant "{{ $labels.tenant }}" has had no task placed in
            45 minutes of trying.
          description: >-
            See the job's vetoes on the exporter's page. For static ones, change its request or
            constraints, or add nodes that fit. For dynamic ones, relax its spreading limits.

  - name: sched-exporter-health
    rules:
      - alert: SchedExporterDown
        expr: up{job="sched-exporter"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The exporter {{ $labels.instance }} cannot be scraped.
          description: >-
            Its schedulers' alerts are blind until it is back. Read the error on Prometheus's
            targets page, then the exporter's log. What it has acknowledged is safe on its disk.

      - alert: SchedStoreFailing
        expr: min_over_time(sched_exporter_store_up[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The exporter {{ $labels.instance }} cannot write to its store.
          description: >-
            It refuses new events. Its log names the error: free or grow the disk, or mend the
            mount. Do not delete files in the store. It recovers without a restart.

      # 0 stands for a source that never had an event. After a week, one is taken as retired.
      - alert: SchedSourceSilent
        expr: |
          time() - (sched_exporter_last_event_timestamp_seconds > 0) > 3600 < 7 * 86400
          unless sched_exporter_source_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Source {{ $labels.source }} of {{ $labels.instance }} has had no event for
            {{ $value | humanizeDuration }}.
          description: >-
            If the cluster is not idle, check that the scheduler still posts to this address with
            the right token. Until then, "no preemptions" means "no data".

      # An average, since a source that fails again and again is up in between.
      - alert: SchedSourceFailing
        expr: avg_over_time(sched_exporter_source_up[10m]) < 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The exporter {{ $labels.instance }} cannot read its source {{ $labels.source }}.
          description: >-
            Its log names the error. Check the scheduler's address, the token and its rights.
            The exporter keeps trying, and resumes by itself.

      - alert: SchedSourceGap
        expr: increase(sched_exporter_source_gaps_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: Source {{ $labels.source }} of {{ $labels.instance }} may have missed events.
          description: >-
            Read the counts of this period as lower bounds. The log says why. If it recurs, look
            for what keeps the exporter away from the scheduler.

      - alert: SchedEventsRefused
        expr: |
          sum by (job, instance, source) (rate(sched_exporter_events_total{result="rejected"}[10m])) > 0
          or sum by (job, instance, source) (rate(sched_exporter_source_dropped_documents_total[10m])) > 0
          or sum by (job, instance, reason) (
            rate(sched_exporter_refused_requests_total{reason=~"bad_body|too_large|unknown_encoding|key_reused|overloaded"}[10m])
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The exporter {{ $labels.instance }} keeps refusing input
            ({{ $labels.source }}{{ $labels.reason }}).
          description: >-
            What is refused is not counted. The reply to a post names the fault; for a scheduler's
            own documents, the log does. Mend the sender. If the reason is overloaded, add a shard.

      - alert: SchedSeriesOverflow
        expr: increase(sched_exporter_overflow_events_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The exporter {{ $labels.instance }} is counting new names as "(other)".
          description: >-
            Sums are still right, but new jobs cannot be told apart. Strip run numbers from job
            names with a rewrite rule, shorten limits.job-ttl, or raise limits.max-series.

      - alert: SchedReloadFailed
        expr: sched_exporter_config_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The exporter {{ $labels.instance }} could not reload its settings.
          description: >-
            The old ones are still in force, but a restart would fail. Run sched-exporter
            check-config on the file, mend it, and send SIGHUP again.
