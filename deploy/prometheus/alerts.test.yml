# promtool test rules deploy/prometheus/alerts.test.yml
# The clock starts at 0, so a timestamp of 1200 is minute 20.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: only a new and recent change pages, and it does so for ten minutes, through a restart
    interval: 1m
    input_series:
      - { series: 'graphtide_window_length_seconds{job="graphtide", graph="live"}', values: "60x22 stale" }
      - series: graphtide_last_phase_report_timestamp_seconds{job="graphtide", graph="live", repeat="false"}
        values: "0x19 1200x2 0x20"
      - series: graphtide_last_phase_change_timestamp_seconds{job="graphtide", graph="live", repeat="false"}
        values: "0x19 1190x2 0x20"
      - { series: 'graphtide_window_length_seconds{job="graphtide", graph="lunch"}', values: "60x40" }
      - series: graphtide_last_phase_report_timestamp_seconds{job="graphtide", graph="lunch", repeat="true"}
        values: "0x19 1200x20"
      - series: graphtide_last_phase_change_timestamp_seconds{job="graphtide", graph="lunch", repeat="true"}
        values: "0x19 1190x20"
      - { series: 'graphtide_window_length_seconds{job="graphtide", graph="replay"}', values: "86400x40" }
      - series: graphtide_last_phase_report_timestamp_seconds{job="graphtide", graph="replay", repeat="false"}
        values: "0x19 1200x20"
      - series: graphtide_last_phase_change_timestamp_seconds{job="graphtide", graph="replay", repeat="false"}
        values: "-2592000x40"
    alert_rule_test:
      - { eval_time: 19m, alertname: GraphtidePhaseChange }
      - eval_time: 20m
        alertname: GraphtidePhaseChange
        exp_alerts: &changed
          - exp_labels: { job: graphtide, graph: live, severity: page }
            exp_annotations:
              summary: The structure of graph live has changed.
              runbook: docs/runbook.md#graphtidephasechange
              link: ""
      - { eval_time: 28m, alertname: GraphtidePhaseChange, exp_alerts: *changed }
      - { eval_time: 31m, alertname: GraphtidePhaseChange }

  - name: one worker may go, but not all
    interval: 1m
    input_series:
      - { series: 'up{job="graphtide", instance="a"}', values: "0x30" }
      - { series: 'up{job="graphtide", instance="b"}', values: "1x15 0x15" }
    alert_rule_test:
      - { eval_time: 19m, alertname: GraphtideDown }
      - eval_time: 22m
        alertname: GraphtideDown
        exp_alerts:
          - exp_labels: { job: graphtide, severity: page }
            exp_annotations: &down { summary: No worker answers., runbook: "docs/runbook.md#graphtidedown" }

  - name: workers that were never found are down too
    interval: 1m
    alert_rule_test:
      - eval_time: 6m
        alertname: GraphtideDown
        exp_alerts: [{ exp_labels: { severity: page }, exp_annotations: *down }]

  - name: a hung loop, a lost broker and unread input are stalls, and a standby is not
    interval: 1m
    input_series:
      - { series: 'graphtide_heartbeat_timestamp_seconds{job="graphtide", instance="hung"}', values: "0x20" }
      - { series: 'graphtide_ready{job="graphtide", instance="cut-off"}', values: "0x20" }
      - { series: 'graphtide_lag_records{job="graphtide", instance="stuck"}', values: "7x20" }
      - { series: 'graphtide_records_total{job="graphtide", instance="stuck", outcome="accepted"}', values: "9x20" }
      - { series: 'graphtide_heartbeat_timestamp_seconds{job="graphtide", instance="standby"}', values: "0+60x20" }
      - { series: 'graphtide_ready{job="graphtide", instance="standby"}', values: "1x20" }
      - { series: 'graphtide_lag_records{job="graphtide", instance="standby"}', values: "0x20" }
      - { series: 'graphtide_records_total{job="graphtide", instance="standby", outcome="accepted"}', values: "0x20" }
    alert_rule_test:
      - { eval_time: 4m, alertname: GraphtideStalled }
      - eval_time: 12m
        alertname: GraphtideStalled
        exp_alerts:
          - exp_labels: { job: graphtide, instance: hung, severity: page }
            exp_annotations:
              summary: Worker hung is running but gets nothing done.
              runbook: docs/runbook.md#graphtidestalled
          - exp_labels: { job: graphtide, instance: cut-off, severity: page }
            exp_annotations:
              summary: Worker cut-off is running but gets nothing done.
              runbook: docs/runbook.md#graphtidestalled
          - exp_labels: { job: graphtide, instance: stuck, severity: page }
            exp_annotations:
              summary: Worker stuck is running but gets nothing done.
              runbook: docs/runbook.md#graphtidestalled

  - name: silence counts only when every worker hears nothing
    interval: 1m
    input_series:
      - { series: 'graphtide_records_total{job="graphtide", instance="a", outcome="accepted"}', values: "0+9x40 360x40" }
      - { series: 'graphtide_records_total{job="graphtide", instance="b", outcome="accepted"}', values: "0x80" }
    alert_rule_test:
      - { eval_time: 60m, alertname: GraphtideNoData }
      - eval_time: 72m
        alertname: GraphtideNoData
        exp_alerts:
          - exp_labels: { job: graphtide, severity: ticket }
            exp_annotations:
              summary: No edge event has come for half an hour.
              runbook: docs/runbook.md#graphtidenodata

  - name: a growing backlog raises a ticket, and a replay raises nothing
    interval: 1m
    input_series:
      - { series: 'graphtide_lag_records{job="graphtide"}', values: "0+9000x40" }
      - { series: 'graphtide_records_total{job="graphtide", outcome="accepted"}', values: "0+6000x40" }
      - { series: 'up{job="graphtide-replay"}', values: "1x40" }
      - { series: 'graphtide_lag_records{job="graphtide-replay"}', values: "900000000-9000000x40" }
      - { series: 'graphtide_records_total{job="graphtide-replay", outcome="accepted"}', values: "0+9000000x40" }
    alert_rule_test:
      - eval_time: 30m
        alertname: GraphtideLagging
        exp_alerts:
          - exp_labels: { job: graphtide, severity: ticket }
            exp_annotations:
              summary: The workers are more than a minute behind and are not catching up.
              runbook: docs/runbook.md#graphtidelagging
    promql_expr_test:
      - { expr: 'ALERTS{job="graphtide-replay"}', eval_time: 30m }

  - name: a twentieth of records late is too many, and a thousandth rejected is not
    interval: 1m
    input_series:
      - { series: 'graphtide_records_total{job="graphtide", outcome="accepted"}', values: "0+949x30" }
      - { series: 'graphtide_records_total{job="graphtide", outcome="late"}', values: "0+50x30" }
      - { series: 'graphtide_records_total{job="graphtide", outcome="rejected"}', values: "0+1x30" }
    alert_rule_test:
      - eval_time: 25m
        alertname: GraphtideRejects
        exp_alerts:
          - exp_labels: { job: graphtide, outcome: late, severity: ticket }
            exp_annotations: { summary: 5% of records are late., runbook: "docs/runbook.md#graphtiderejects" }

  - name: a small tenant that loses everything pages, as does five minutes' loss, but a few bad records do not
    interval: 1m
    input_series:
      - { series: 'graphtide_recent_records{job="graphtide", graph="large", outcome="accepted"}', values: "99100x30" }
      - { series: 'graphtide_recent_records{job="graphtide", graph="large", outcome="set_aside"}', values: "90x30" }
      - { series: 'graphtide_recent_records{job="graphtide", graph="small", outcome="accepted"}', values: "900-90x10 0x20" }
      - { series: 'graphtide_recent_records{job="graphtide", graph="small", outcome="set_aside"}', values: "0+90x10 900x20" }
      - series: graphtide_recent_records{job="graphtide", graph="brief", outcome="accepted"}
        values: "1000-100x5 500x4 600+100x4 1000x15"
      - series: graphtide_recent_records{job="graphtide", graph="brief", outcome="set_aside"}
        values: "0+100x5 500x4 400-100x4 0x15"
    alert_rule_test:
      - eval_time: 5m
        alertname: GraphtideDataLoss
        exp_alerts:
          - exp_labels: { job: graphtide, graph: small, severity: page }
            exp_annotations:
              summary: 50% of the recent records of graph small were set aside.
              runbook: docs/runbook.md#graphtidedataloss
          - exp_labels: { job: graphtide, graph: brief, severity: page }
            exp_annotations:
              summary: 50% of the recent records of graph brief were set aside.
              runbook: docs/runbook.md#graphtidedataloss
      - eval_time: 28m
        alertname: GraphtideDataLoss
        exp_alerts:
          - exp_labels: { job: graphtide, graph: small, severity: page }
            exp_annotations:
              summary: 100% of the recent records of graph small were set aside.
              runbook: docs/runbook.md#graphtidedataloss

  - name: a suspended graph, one whose windows have stopped and one with a ring are named
    interval: 1m
    input_series:
      - { series: 'graphtide_graph_suspended{job="graphtide", graph="burst"}', values: "0x4 1x20" }
      - { series: 'graphtide_window_overdue_timestamp_seconds{job="graphtide", graph="burst"}', values: "0x25" }
      - { series: 'graphtide_graph_suspended{job="graphtide", graph="stuck"}', values: "0x25" }
      - { series: 'graphtide_window_overdue_timestamp_seconds{job="graphtide", graph="stuck"}', values: "0x2 126x22" }
      - { series: 'graphtide_last_ring_report_timestamp_seconds{job="graphtide", graph="bank"}', values: "0x19 1200x20" }
    alert_rule_test:
      - eval_time: 5m
        alertname: GraphtideGraphSuspended
        exp_alerts:
          - exp_labels: { job: graphtide, graph: burst, severity: page }
            exp_annotations:
              summary: Graph burst is suspended, and its records are set aside.
              runbook: docs/runbook.md#graphtidegraphsuspended
      - { eval_time: 8m, alertname: GraphtideWindowsStopped }
      - eval_time: 14m
        alertname: GraphtideWindowsStopped
        exp_alerts:
          - exp_labels: { job: graphtide, graph: stuck, severity: page }
            exp_annotations:
              summary: Graph stuck gets records, but closes no window.
              runbook: docs/runbook.md#graphtidewindowsstopped
      - { eval_time: 19m, alertname: GraphtideRingFound }
      - eval_time: 21m
        alertname: GraphtideRingFound
        exp_alerts:
          - exp_labels: { job: graphtide, graph: bank, severity: ticket }
            exp_annotations:
              summary: A ring has been found in graph bank.
              runbook: docs/runbook.md#graphtideringfound
              link: ""

  - name: a worker that is up one minute in four is in a crash loop, and one that was restarted once is not
    interval: 1m
    input_series:
      - { series: 'up{job="graphtide", instance="looping"}', values: "1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0" }
      - { series: 'up{job="graphtide", instance="quick"}', values: "1x15" }
      - { series: 'process_start_time_seconds{job="graphtide", instance="quick"}', values: "0+60x15" }
      - { series: 'up{job="graphtide", instance="upgraded"}', values: "1x4 0 1x9" }
      - { series: 'process_start_time_seconds{job="graphtide", instance="upgraded"}', values: "0x4 stale 330x9" }
    alert_rule_test:
      - eval_time: 10m
        alertname: GraphtideCrashLoop
        exp_alerts:
          - exp_labels: { job: graphtide, instance: looping, severity: page }
            exp_annotations: { summary: Worker looping keeps restarting., runbook: "docs/runbook.md#graphtidecrashloop" }
          - exp_labels: { job: graphtide, instance: quick, severity: page }
            exp_annotations: { summary: Worker quick keeps restarting., runbook: "docs/runbook.md#graphtidecrashloop" }

  - name: reading without committing pages, and an idle worker does not
    interval: 1m
    input_series:
      - { series: 'graphtide_last_checkpoint_timestamp_seconds{job="graphtide", instance="a"}', values: "1x20" }
      - { series: 'graphtide_records_total{job="graphtide", instance="a", outcome="late"}', values: "0+9x20" }
      - { series: 'graphtide_last_checkpoint_timestamp_seconds{job="graphtide", instance="idle"}', values: "1x20" }
      - { series: 'graphtide_records_total{job="graphtide", instance="idle", outcome="accepted"}', values: "9x20" }
    alert_rule_test:
      - eval_time: 14m
        alertname: GraphtideCommitsStopped
        exp_alerts:
          - exp_labels: { job: graphtide, instance: a, severity: page }
            exp_annotations:
              summary: Worker a reads records, but commits nothing.
              runbook: docs/runbook.md#graphtidecommitsstopped

  - name: one of two jobs loses all its targets
    interval: 1m
    input_series:
      - { series: 'up{job="graphtide-a", instance="a"}', values: "1x30" }
      - { series: 'up{job="graphtide-b", instance="b"}', values: "1x9 stale" }
    alert_rule_test:
      - eval_time: 16m
        alertname: GraphtideDown
        exp_alerts: [{ exp_labels: { job: graphtide-b, severity: page }, exp_annotations: *down }]

  - name: the dashboard's bars do not overlap, so three births sum to three
    interval: 15s
    input_series:
      - { series: 'graphtide_events_total{job="graphtide", graph="g", type="community.birth"}', values: "0x19 3x40" }
    promql_expr_test:
      - expr: sum_over_time(round(sum by (type) (increase(graphtide_events_total[2m])))[13m:2m])
        eval_time: 14m
        exp_samples: [{ labels: '{type="community.birth"}', value: 3 }]
