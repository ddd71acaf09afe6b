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
