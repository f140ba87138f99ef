# Load it with recording-rules.yml. docs/alerts.md explains each alert and its thresholds.
groups:
  - name: sched-exporter-schedulers
    rules:
      # The share alone will not do: it is 100% for a tenant whose tasks end only by preemption.
      # The last clause wants losses on three occasions, or one that is very large.
      - alert: SchedLostWork
        expr: |
          (
               scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h{
                 resource=~"(.+/)?(v?gpu|gpu[.]shared|mig(-.+)?|shard|tpu|gaudi|neuron(core)?|fpga)|gpu[.].+/share"
               } / 3600 > 8
            or scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h{resource="cpu"} / 3600 > 200
            or scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h{resource="cpu_mhz"} / 3600 > 500000
          )
          and scheduler_tenant_resource:sched_preempted_per_ended_resource_seconds:ratio_increase1h > 0.1
          and (
               count_over_time((scheduler_tenant_resource:sched_preempted_resource_seconds:increase6m > 0)[3h:5m]) >= 3
            or scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h{resource="gpu"} / 3600 > 500
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Tenant "{{ $labels.tenant }}" lost {{ $value | humanize }} {{ $labels.resource }}-hours
            to preemption in the last hour.
          description: >-
            Find the jobs that lost most, and who preempted them, on the exporter's page.
            Have them checkpoint more often, or revisit the priorities and quotas of both sides.
          # The page of the alert's job, or else of its tenant. The sums have no `instance`, so it
          # is taken from a series of that tenant, unless the external label exporter_url is set.
          page: &tenant_or_job_page >-
            {{- with $externalLabels.exporter_url }}{{ . }}{{ else }}
            {{- $names := `sched_(pending_tasks|preempt(ed|or)_.+_total|placement_attempts_total)` }}
            {{- $any := printf `topk(1, {__name__=~%q, scheduler=%q, tenant=%q})` $names $labels.scheduler $labels.tenant }}
            {{- range query $any }}http://{{ .Labels.instance }}{{ end }}{{ end }}
            {{- if $labels.job_name }}/job?job={{ urlquery $labels.job_name }}&{{ else }}/tenant?{{ end -}}
            scheduler={{ urlquery $labels.scheduler }}&tenant={{ urlquery $labels.tenant }}

      # Prometheus 3 stores the bound as "300.0". The last clause wants three occasions, so that
      # one large gang that is preempted once is no alert.
      - alert: SchedThrashing
        expr: |
          sum by (scheduler, tenant) (increase(sched_preempted_runtime_seconds_bucket{le=~"300|300\\.0"}[30m])) > 20
          >
          sum by (scheduler, tenant) (increase(sched_preempted_runtime_seconds_count[30m])) / 2
          and count_over_time((
            sum by (scheduler, tenant) (increase(sched_preempted_runtime_seconds_bucket{le=~"300|300\\.0"}[6m])) > 0
          )[30m:5m]) >= 3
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
          page: *tenant_or_job_page

      # Ten occasions in two hours, however small each loss. A job that gets most of its work done
      # all the same, by finishing or by saving it, is left out.
      - alert: SchedJobKeepsLosing
        expr: |
          count_over_time((
            sum by (scheduler, tenant, job_name) (increase(sched_preempted_tasks_total{job_name!="(other)"}[6m])) > 0
          )[2h:5m]) >= 10
          and sum by (scheduler, tenant, job_name) (increase(sched_preempted_tasks_total[20m])) > 0
          unless on (scheduler, tenant, job_name)
            sum by (scheduler, tenant, job_name, resource) (increase(sched_preempted_resource_seconds_total[2h]))
            <
            sum by (scheduler, tenant, job_name, resource) (increase(sched_ended_resource_seconds_total[2h])) / 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Job "{{ $labels.job_name }}" of tenant "{{ $labels.tenant }}" is preempted again and
            again, and loses most of its work.
          description: >-
            See who preempts it on the exporter's page. Raise its priority, move it to capacity that
            its tenant owns, have it checkpoint more often, or hold it until there is room.
          page: *tenant_or_job_page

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
          page: *tenant_or_job_page

      # The second part is for senders that post attempts and no `pending` level: the job has failed
      # both lately and over 40 minutes ago, and has placed nothing.
      - alert: SchedJobStarving
        expr: |
          time() - min by (scheduler, tenant, job_name) (sched_pending_since_timestamp_seconds{job_name!="(other)"}) > 3000
          or (
            sum by (scheduler, tenant, job_name) (
              increase(sched_placement_attempts_total{phase="scheduling", outcome="unassigned", job_name!="(other)"}[40m])
            ) > 0
            and sum by (scheduler, tenant, job_name) (
              increase(sched_placement_attempts_total{phase="scheduling", outcome="unassigned"}[40m] offset 40m)
            ) > 0
            unless sum by (scheduler, tenant, job_name) (
              increase(sched_placement_attempts_total{phase="scheduling", outcome="assigned"}[90m])
            ) > 0
            unless on (scheduler, tenant, job_name) last_over_time(sched_pending_tasks[90m])
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Job "{{ $labels.job_name }}" of tenant "{{ $labels.tenant }}" has had tasks waiting for
            about an hour or more.
          description: >-
            The job's page says what it waits for. Change its request or constraints, raise its
            quota, lift its gate, or add nodes that fit.
          page: *tenant_or_job_page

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
          page: &exporter_page '{{ or $externalLabels.exporter_url (print "http://" $labels.instance) }}/'

      - alert: SchedStoreFailing
        expr: min_over_time(sched_exporter_store_up[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The exporter {{ $labels.instance }} cannot write to its store.
          description: >-
            It refuses new events. Its log names the error: free or grow the disk, or mend the
            mount. Do not delete files in the store. It recovers without a restart.
          page: *exporter_page

      - alert: SchedHistoryFailing
        expr: min_over_time(sched_exporter_history_up[2m]) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: The history of the exporter {{ $labels.instance }} is damaged or cannot be written.
          description: >-
            Reports fail or fall behind, and once the backlog is full new events are refused. The
            log names the error. Free the disk, end an outside writer, or restore a backup.
          page: *exporter_page

      - alert: SchedHistoryLagging
        expr: sched_exporter_history_lag_seconds > 60 unless sched_exporter_history_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The history of the exporter {{ $labels.instance }} is {{ $value | humanizeDuration }}
            behind.
          description: >-
            Nothing is lost, but reports wait for it. Look for a slow disk or a large import. If
            events simply come too fast, add a shard.
          page: *exporter_page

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
          page: *exporter_page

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
          page: *exporter_page

      - alert: SchedSourceShortfall
        expr: sched_exporter_source_shortfall == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Source {{ $labels.source }} of {{ $labels.instance }} cannot read {{ $labels.missing }},
            so some of its figures are too low.
          description: >-
            The exporter's page says which figures. Give the exporter the right that the source's
            page in the docs names. It needs no restart.
          page: *exporter_page

      - alert: SchedSourceGap
        expr: increase(sched_exporter_source_gaps_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: Source {{ $labels.source }} of {{ $labels.instance }} may have missed events.
          description: >-
            Read the counts of this period as lower bounds. The log says why. If it recurs, look
            for what keeps the exporter away from the scheduler.
          page: *exporter_page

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
          page: *exporter_page

      # `for` outlasts the window, so a browser that is asked for its password once is no alert.
      - alert: SchedAccessRefused
        expr: |
          sum by (job, instance, reason) (rate(sched_exporter_refused_requests_total{reason=~"bad_token|forbidden"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The exporter {{ $labels.instance }} keeps turning a client away ({{ $labels.reason }}).
          description: >-
            If it is a scheduler, none of its events are counted, and the exporter's log and page
            name it. Give the client the right token, or one whose limits allow what it sends.
          page: *exporter_page

      - alert: SchedSeriesOverflow
        expr: increase(sched_exporter_overflow_events_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The exporter {{ $labels.instance }} is counting new names as "(other)".
          description: >-
            Sums are still right, but new jobs cannot be told apart. Strip run numbers from job
            names with a rewrite rule, shorten limits.job-ttl, or raise limits.max-series.
          page: *exporter_page

      - alert: SchedReloadFailed
        expr: sched_exporter_config_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The exporter {{ $labels.instance }} could not reload its settings.
          description: >-
            The old ones are still in force, but a restart would fail. Run sched-exporter
            check-config on the file, mend it, and send SIGHUP again.
          page: *exporter_page
