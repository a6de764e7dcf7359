# Prometheus' rules for Rillway. docs/operations.md says what to do about each.
groups:
  - name: rillway
    rules:
      - alert: RillwayQueryStalled
        expr: |
          max by (namespace, query) (
            (time() - rillway_last_trigger_seconds - rillway_trigger_interval_seconds) and rillway_running == 1
          ) > 600
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.query }} runs, and its batch is {{ $value | humanizeDuration }} overdue."

      - alert: RillwayQueryNotReady
        expr: max by (namespace, query) (rillway_query_state{condition!="Ready"})
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.query }} has not run its latest spec for 15 minutes."

      # The floor of the lag is compared, since lag rises and falls with each batch.
      - alert: RillwayQueryFallingBehind
        expr: |
          count by (namespace, query) (
            min_over_time(rillway_lag_records[5m]) > 1000 + min_over_time(rillway_lag_records[5m] offset 10m)
            or min_over_time(rillway_lag_bytes[5m]) > 1e6 + min_over_time(rillway_lag_bytes[5m] offset 10m)
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag of {{ $labels.namespace }}/{{ $labels.query }} has grown for 15 minutes."

      # A query with no input commits nothing, and need not.
      - alert: RillwayNoRecentCheckpoint
        expr: |
          min by (namespace, query) (time() - rillway_last_commit_seconds - rillway_commit_interval_seconds) > 900
          and on (namespace, query) (
            increase(rillway_input_rows_total[10m]) > 0 or rillway_lag_records > 0 or rillway_lag_bytes > 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.query }} has input, and its checkpoint is {{ $value | humanizeDuration }} overdue."

      # New drivers, or one driver's rollbacks.
      - alert: RillwayQueryRestarting
        expr: |
          count by (namespace, query) (
            increase(rillway_query_restarts_total[30m]) > 2.5 or increase(rillway_runs_total[30m]) > 3.5
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.query }} has restarted several times in 30 minutes."
