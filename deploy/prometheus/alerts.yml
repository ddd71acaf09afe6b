# One job is one group of workers, and its name starts with "graphtide". docs/runbook.md has a section for each alert.
groups:
  - name: graphtide
    rules:
      # A change that was found in the last ten minutes and also happened lately, so a replay stays silent.
      # max_over_time carries the alert through a restart, which empties the gauges.
      - alert: GraphtidePhaseChange
        expr: |
          count by (job, graph) (
              time() - max_over_time(graphtide_last_phase_report_timestamp_seconds{repeat="false"}[10m]) < 600
            and
              abs(
                  max_over_time(graphtide_last_phase_report_timestamp_seconds{repeat="false"}[10m])
                - max_over_time(graphtide_last_phase_change_timestamp_seconds{repeat="false"}[10m])
              ) < ignoring (repeat) group_left () 3600 + max_over_time(graphtide_window_length_seconds[10m])
          )
        labels: { severity: page }
        annotations:
          summary: The structure of graph {{ $labels.graph }} has changed.
          runbook: docs/runbook.md#graphtidephasechange
          # Empty unless the worker has --serve.
          link: >-
            {{ with printf "graphtide_page_info * on (job, instance) group_right (url) graphtide_last_phase_change_timestamp_seconds{job=%q, graph=%q, repeat='false'} > 0"
            $labels.job $labels.graph | query }}{{ . | first | label "url" }}/#graph={{ $labels.graph | urlquery
            }}&type=phase.change&at={{ . | first | value | printf "%.3f" }}{{ end }}

      - alert: GraphtideRingFound
        expr: count by (job, graph) (time() - max_over_time(graphtide_last_ring_report_timestamp_seconds[10m]) < 600)
        labels: { severity: ticket }
        annotations:
          summary: A ring has been found in graph {{ $labels.graph }}.
          runbook: docs/runbook.md#graphtideringfound
          # Empty unless the worker has --serve.
          link: >-
            {{ with printf "graphtide_page_info * on (job, instance) group_right (url) graphtide_last_ring_report_timestamp_seconds{job=%q, graph=%q} > 0"
            $labels.job $labels.graph | query }}{{ . | first | label "url" }}/#graph={{ $labels.graph | urlquery
            }}&type=ring.found{{ end }}

      # A tenth of one graph's records, however small the graph's share of the traffic.
      - alert: GraphtideDataLoss
        expr: |
          (sum by (job, graph) (graphtide_recent_records{outcome="set_aside"}) >= 5)
          / sum by (job, graph) (graphtide_recent_records) > 0.1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the recent records of graph {{ $labels.graph }} were set aside."
          runbook: docs/runbook.md#graphtidedataloss

      - alert: GraphtideGraphSuspended
        expr: max by (job, graph) (max_over_time(graphtide_graph_suspended[2m])) > 0
        labels: { severity: page }
        annotations:
          summary: Graph {{ $labels.graph }} is suspended, and its records are set aside.
          runbook: docs/runbook.md#graphtidegraphsuspended

      - alert: GraphtideWindowsStopped
        expr: count by (job, graph) (time() - (graphtide_window_overdue_timestamp_seconds > 0) > 480)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Graph {{ $labels.graph }} gets records, but closes no window.
          runbook: docs/runbook.md#graphtidewindowsstopped

      # The second term is a job whose targets have all gone from service discovery.
      - alert: GraphtideDown
        expr: |
          max by (job) (up{job=~"graphtide.*"}) == 0
          or (0 * count by (job) (last_over_time(up{job=~"graphtide.*"}[1d])) unless on (job) up)
          or absent(last_over_time(up{job=~"graphtide.*"}[1d]))
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No worker answers.
          runbook: docs/runbook.md#graphtidedown

      - alert: GraphtideCrashLoop
        expr: |
          count by (job, instance) (
              changes(process_start_time_seconds{job=~"graphtide.*"}[15m]) >= 3
            or
              changes(up{job=~"graphtide.*"}[15m]) >= 5
          )
        labels: { severity: page }
        annotations:
          summary: Worker {{ $labels.instance }} keeps restarting.
          runbook: docs/runbook.md#graphtidecrashloop

      - alert: GraphtideCommitsStopped
        expr: |
          time() - (graphtide_last_checkpoint_timestamp_seconds > 0) > 600
          and sum without (outcome) (increase(graphtide_records_total[5m])) > 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: Worker {{ $labels.instance }} reads records, but commits nothing.
          runbook: docs/runbook.md#graphtidecommitsstopped

      - alert: GraphtideStalled
        expr: |
          count by (job, instance) (
              time() - graphtide_heartbeat_timestamp_seconds > 300
            or
              avg_over_time(graphtide_ready[5m]) < 0.5
            or
              graphtide_lag_records > 0 and sum without (outcome) (increase(graphtide_records_total[5m])) == 0
          )
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Worker {{ $labels.instance }} is running but gets nothing done.
          runbook: docs/runbook.md#graphtidestalled

      - alert: GraphtideNoData
        expr: sum by (job) (increase(graphtide_records_total[15m])) == 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: No edge event has come for half an hour.
          runbook: docs/runbook.md#graphtidenodata

      # A backlog that is shrinking, as in a replay, needs no one.
      - alert: GraphtideLagging
        expr: |
          sum by (job) (graphtide_lag_records) > 10000 + 60 * sum by (job) (rate(graphtide_records_total[10m]))
          and
          sum by (job) (deriv(graphtide_lag_records[10m])) >= 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: The workers are more than a minute behind and are not catching up.
          runbook: docs/runbook.md#graphtidelagging

      - alert: GraphtideRejects
        expr: |
          sum by (job, outcome) (rate(graphtide_records_total{outcome=~"late|rejected"}[10m]))
          / ignoring (outcome) group_left () sum by (job) (rate(graphtide_records_total[10m])) > 0.01
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are {{ $labels.outcome }}."
          runbook: docs/runbook.md#graphtiderejects
