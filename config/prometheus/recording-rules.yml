# Each rule sums over all exporters. Resources have different units, so none sums over `resource`.
groups:
  - name: sched-exporter-preemption
    rules:
      - record: tenant:sched_preempted_tasks:increase1h
        expr: sum by (tenant) (increase(sched_preempted_tasks_total[1h]))

      - record: tenant_resource:sched_preempted_resource_seconds:increase1h
        expr: sum by (tenant, resource) (increase(sched_preempted_resource_seconds_total[1h]))

      - record: scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h
        expr: |
          sum by (scheduler, tenant, resource) (increase(sched_preempted_resource_seconds_total[1h]))

      # Read every five minutes, it tells on how many separate occasions a tenant lost work.
      - record: scheduler_tenant_resource:sched_preempted_resource_seconds:increase6m
        expr: |
          sum by (scheduler, tenant, resource) (increase(sched_preempted_resource_seconds_total[6m]))

      # Of the work of the tasks that ended, the share that was lost.
      - record: scheduler_tenant_resource:sched_preempted_per_ended_resource_seconds:ratio_increase1h
        expr: |
          scheduler_tenant_resource:sched_preempted_resource_seconds:increase1h
          /
          (sum by (scheduler, tenant, resource) (increase(sched_ended_resource_seconds_total[1h])) > 0)

      - record: flow:sched_preemption_flow_tasks:rate5m
        expr: |
          sum by (scheduler, preemptor_tenant, victim_tenant) (
            rate(sched_preemption_flow_tasks_total[5m])
          )

      - record: flow_resource:sched_preemption_flow_resource_seconds:rate5m
        expr: |
          sum by (scheduler, preemptor_tenant, victim_tenant, resource) (
            rate(sched_preemption_flow_resource_seconds_total[5m])
          )

  - name: sched-exporter-placement
    rules:
      - record: scheduler_group:sched_vetoed_offers:rate5m
        expr: sum by (scheduler, group) (rate(sched_vetoed_offers_total{phase="scheduling"}[5m]))

      - record: scheduler_outcome:sched_placement_attempts:rate5m
        expr: |
          sum by (scheduler, outcome) (rate(sched_placement_attempts_total{phase="scheduling"}[5m]))

      - record: scheduler_outcome:sched_offers_per_attempt:mean5m
        expr: |
          sum by (scheduler, outcome) (rate(sched_offers_per_attempt_sum{phase="scheduling"}[5m]))
          /
          (sum by (scheduler, outcome) (rate(sched_offers_per_attempt_count{phase="scheduling"}[5m])) > 0)

      # The share of the allocator's time that each sorter takes.
      - record: scheduler_sorter:sched_sort_per_allocation_run_seconds:ratio_rate5m
        expr: |
          sum by (scheduler, sorter) (rate(sched_sort_duration_seconds_sum[5m]))
          / on (scheduler) group_left ()
          (sum by (scheduler) (rate(sched_operation_duration_seconds_sum{operation="allocation_run"}[5m])) > 0)
