# Alert rules for one Flotilla cluster. List this file under `rule_files` in prometheus.yml.
# Only the leader reports on Units, so `max by (unit)` keeps an alert the same one when another server takes over.
groups:
  - name: flotilla
    rules:
      - alert: FlotillaNoLeader
        expr: absent(flotilla_leader == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No server leads, so nothing fails over and the other alerts are blind.

      - alert: FlotillaStoreAlarm
        expr: max by (alarm) (flotilla_store_alarm) == 1
        labels: { severity: critical }
        annotations:
          summary: "etcd has raised the alarm {{ $labels.alarm }} and refuses writes, so nothing changes or fails over."

      - alert: FlotillaStoreFillingUp
        expr: max(flotilla_store_size_bytes / flotilla_store_quota_bytes) > 0.7
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: etcd has used over 70% of its quota. Compact and defragment it.

      - alert: FlotillaUnitNotReady
        expr: max by (unit) (flotilla_unit_ready) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.unit }} has not been Ready for 30 minutes."

      # A Unit that was stopped on purpose is not Available either, but it is Ready. Nor is a job that still runs.
      - alert: FlotillaUnitUnavailable
        expr: |
          max by (unit) (flotilla_unit_available) == 0 and max by (unit) (flotilla_unit_ready) == 0
          unless max by (unit) (flotilla_unit_run_underway) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Too few instances of {{ $labels.unit }} serve."

      # Counts the rises. The series is a sum that drops when one instance is replaced, and `increase` would take all
      # that remains for new restarts.
      - alert: FlotillaUnitRestarting
        expr: max by (unit) (changes(flotilla_unit_restarts_total[15m]) - resets(flotilla_unit_restarts_total[15m])) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.unit }} has restarted three times or more in 15 minutes."

      - alert: FlotillaUnitLastRunFailed
        expr: max by (unit) (flotilla_unit_last_run_failed) == 1 and max by (unit) (flotilla_unit_ready) == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The last run of {{ $labels.unit }} failed."

      # For jobs that run at least daily. Asking for three successes within the week leaves out those that ran once,
      # and weekly ones.
      - alert: FlotillaUnitNoRecentSuccess
        expr: |
          time() - max by (unit) (flotilla_unit_last_success_timestamp_seconds) > 26 * 3600
          and changes(max by (unit) (flotilla_unit_last_success_timestamp_seconds)[7d:1h]) >= 3
          unless (max by (unit) (flotilla_unit_ready) == 1 and max by (unit) (flotilla_unit_serving) == 0)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.unit }} has not succeeded for 26 hours."

      - alert: FlotillaInstancesLost
        expr: max(flotilla_instances{scope="cluster", state="lost"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Instances remain on machines that are not live.
