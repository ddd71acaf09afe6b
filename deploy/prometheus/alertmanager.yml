route:
  receiver: tickets
  group_by: [alertname, job]
  group_wait: 10s
  routes:
    - receiver: pager
      matchers: [severity="page"]

# A worker that is down or stalled also lags and sees no data.
inhibit_rules:
  - source_matchers: [alertname=~"GraphtideDown|GraphtideStalled|GraphtideCrashLoop"]
    target_matchers: [alertname=~"GraphtideNoData|GraphtideLagging|GraphtideRejects"]
    equal: [job]

# Until a receiver is given a destination, alerts show only in Alertmanager's own page. For example:
#   webhook_configs: [{ url: "http://my-pager:8080/hook" }]
receivers:
  - name: pager
  - name: tickets
