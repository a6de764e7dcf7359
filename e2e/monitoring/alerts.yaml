# For `promtool test rules`. In each test, only the queries that an alert names may fire it.
rule_files: [../../charts/rillway/files/alerts.yaml]
evaluation_interval: 1m
tests:
  # A long trigger interval is no stall.
  - interval: 1m
    input_series:
      - {series: 'rillway_last_trigger_seconds{namespace="n", query="stuck"}', values: 0+0x30}
      - {series: 'rillway_trigger_interval_seconds{namespace="n", query="stuck"}', values: 1+0x30}
      - {series: 'rillway_running{namespace="n", query="stuck"}', values: 1+0x30}
      - {series: 'rillway_last_trigger_seconds{namespace="n", query="working"}', values: 0+60x30}
      - {series: 'rillway_trigger_interval_seconds{namespace="n", query="working"}', values: 1+0x30}
      - {series: 'rillway_running{namespace="n", query="working"}', values: 1+0x30}
      - {series: 'rillway_last_trigger_seconds{namespace="n", query="hourly"}', values: 0+0x30}
      - {series: 'rillway_trigger_interval_seconds{namespace="n", query="hourly"}', values: 3600+0x30}
      - {series: 'rillway_running{namespace="n", query="hourly"}', values: 1+0x30}
      - {series: 'rillway_last_trigger_seconds{namespace="n", query="waiting"}', values: 0+0x30}
      - {series: 'rillway_trigger_interval_seconds{namespace="n", query="waiting"}', values: 1+0x30}
      - {series: 'rillway_running{namespace="n", query="waiting"}', values: 0+0x30}
    alert_rule_test:
      - eval_time: 10m
        alertname: RillwayQueryStalled
      - eval_time: 20m
        alertname: RillwayQueryStalled
        exp_alerts:
          - exp_labels: {namespace: n, query: stuck, severity: critical}
            exp_annotations: {summary: "n/stuck runs, and its batch is 19m 59s overdue."}

  # A change of reason does not start the wait again.
  - interval: 1m
    input_series:
      - {series: 'rillway_query_state{namespace="n", query="down", condition="Reconciling", reason="BackingOff"}', values: 1+0x8 stale}
      - {series: 'rillway_query_state{namespace="n", query="down", condition="Stalled", reason="GaveUp"}', values: _x9 1+0x20}
      - {series: 'rillway_query_state{namespace="n", query="up", condition="Ready"}', values: 1+0x30}
      - {series: 'rillway_query_state{namespace="n", query="started", condition="Reconciling"}', values: 1+0x2 stale}
    alert_rule_test:
      - eval_time: 14m
        alertname: RillwayQueryNotReady
      - eval_time: 16m
        alertname: RillwayQueryNotReady
        exp_alerts:
          - exp_labels: {namespace: n, query: down, severity: critical}
            exp_annotations: {summary: "n/down has not run its latest spec for 15 minutes."}

  # A lag that is large and shrinks, or that rises and falls, is no alarm.
  - interval: 1m
    input_series:
      - {series: 'rillway_lag_records{namespace="n", query="growing"}', values: 0+5000x40}
      - {series: 'rillway_lag_bytes{namespace="n", query="files"}', values: 0+5000000x40}
      - {series: 'rillway_lag_records{namespace="n", query="recovering"}', values: 900000-5000x40}
      - {series: 'rillway_lag_records{namespace="n", query="spiky"}', values: 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000 0 90000}
    alert_rule_test:
      - eval_time: 20m
        alertname: RillwayQueryFallingBehind
      - eval_time: 35m
        alertname: RillwayQueryFallingBehind
        exp_alerts:
          - exp_labels: {namespace: n, query: files, severity: warning}
            exp_annotations: {summary: "The lag of n/files has grown for 15 minutes."}
          - exp_labels: {namespace: n, query: growing, severity: warning}
            exp_annotations: {summary: "The lag of n/growing has grown for 15 minutes."}

  # An idle query needs no checkpoint.
  - interval: 1m
    input_series:
      - {series: 'rillway_last_commit_seconds{namespace="n", query="unsaved"}', values: 0+0x30}
      - {series: 'rillway_input_rows_total{namespace="n", query="unsaved"}', values: 0+100x30}
      - {series: 'rillway_commit_interval_seconds{namespace="n", query="unsaved"}', values: 0+0x30}
      - {series: 'rillway_last_commit_seconds{namespace="n", query="saved"}', values: 0+60x30}
      - {series: 'rillway_input_rows_total{namespace="n", query="saved"}', values: 0+100x30}
      - {series: 'rillway_commit_interval_seconds{namespace="n", query="saved"}', values: 0+0x30}
      - {series: 'rillway_last_commit_seconds{namespace="n", query="idle"}', values: 0+0x30}
      - {series: 'rillway_input_rows_total{namespace="n", query="idle"}', values: 7+0x30}
      - {series: 'rillway_commit_interval_seconds{namespace="n", query="idle"}', values: 0+0x30}
    alert_rule_test:
      - eval_time: 18m
        alertname: RillwayNoRecentCheckpoint
      - eval_time: 25m
        alertname: RillwayNoRecentCheckpoint
        exp_alerts:
          - exp_labels: {namespace: n, query: unsaved, severity: critical}
            exp_annotations: {summary: "n/unsaved has input, and its checkpoint is 25m 0s overdue."}

  # One restart is no alarm, and neither are old ones.
  - interval: 1m
    input_series:
      - {series: 'rillway_query_restarts_total{namespace="n", query="crashing"}', values: 0+0x10 1 2 3 3+0x60}
      - {series: 'rillway_runs_total{namespace="n", query="rolling"}', values: 1+0x10 2 3 4 5 5+0x60}
      - {series: 'rillway_query_restarts_total{namespace="n", query="once"}', values: 9+0x10 10+0x60}
      - {series: 'rillway_runs_total{namespace="n", query="new"}', values: _x10 1+0x60}
    alert_rule_test:
      - eval_time: 20m
        alertname: RillwayQueryRestarting
        exp_alerts:
          - exp_labels: {namespace: n, query: crashing, severity: warning}
            exp_annotations: {summary: "n/crashing has restarted several times in 30 minutes."}
          - exp_labels: {namespace: n, query: rolling, severity: warning}
            exp_annotations: {summary: "n/rolling has restarted several times in 30 minutes."}
      - eval_time: 60m
        alertname: RillwayQueryRestarting
