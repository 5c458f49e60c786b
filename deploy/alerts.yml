# Prometheus rules. Give each ledger's instances a scrape job of their own, named station-gateway or station-gateway-*.
groups:
  - name: station-gateway
    rules:
      - alert: StationGatewayDown
        expr: up{job=~"station-gateway.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An instance does not answer, or refuses Prometheus's token.

      - alert: StationGatewayNoActiveInstance
        expr: max by (job) (station_gateway_active) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Every instance that answers is a standby. Find what holds the ledger's lock.

      - alert: StationGatewayDisconnected
        expr: |
          station_gateway_connected{component!="broker"} == 0
          or (station_gateway_connected{component="broker"} == 0 and on (job, instance) station_gateway_active == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.component }} is not connected. /health gives the cause."

      - alert: StationGatewayLedgerAlert
        # The looks after a start can raise one before the first scrape.
        expr: |
          increase(station_gateway_alerts_total[10m]) > 0
          or (station_gateway_alerts_total > 0 unless station_gateway_alerts_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: "An entry raised {{ $labels.alert }}. Equipment may have acted unexpectedly: see the console."

      - alert: StationGatewayLockoutBreached
        # A run that began while no instance was active can be found before the first scrape.
        expr: |
          increase(station_gateway_lockout_breaches_total[10m]) > 0
          or (station_gateway_lockout_breaches_total > 0 unless station_gateway_lockout_breaches_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: A locked robot has begun a run. Warn the people beside it; `station-gateway lockout list` names it.

      - alert: StationGatewayHeldAfterRestore
        expr: station_gateway_held_after_restore == 1
        labels: {severity: critical}
        annotations:
          summary: Commands are held until an operator acknowledges the restore.

      - alert: StationGatewayNeedsReview
        expr: station_gateway_unresolved{state="needs_review"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Entries wait for a person's verdict in the console.

      - alert: StationGatewayCallersBlocked
        expr: station_gateway_blocked_callers > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An unresolved entry keeps callers from sending commands.

      - alert: StationGatewayLongUnresolved
        expr: station_gateway_oldest_unresolved_seconds > 3600
        labels: {severity: critical}
        annotations:
          summary: A command's result has been unknown for over an hour.

      - alert: StationGatewayUnrecordedOutcomes
        expr: station_gateway_unrecorded > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Stops or replies wait for the ledger. A restart would lose the replies.

      - alert: StationGatewayReloadFailed
        expr: station_gateway_reload_failed == 1
        labels: {severity: warning}
        annotations:
          summary: New settings were refused, and the old credential and certificate are still in use. The log says why.

      - alert: StationGatewayClockInDoubt
        expr: abs(station_gateway_clock_offset_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: The machine's clock and the ledger's are over an hour apart.

      - alert: StationGatewayMessagesSkipped
        # Most moves are found at a start, before the first scrape, where increase() alone would miss them.
        expr: |
          increase(station_gateway_offset_moves_total[10m]) > 0
          or (station_gateway_offset_moves_total > 0 unless station_gateway_offset_moves_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: The broker moved a queue's offset, so alarms and results may be missing. /health names the queue.

      - alert: StationGatewayWebhookHalted
        expr: station_gateway_webhooks{status!="ready"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A webhook is {{ $labels.status }}, and gets no events."

      - alert: StationGatewayWebhookWrongKey
        expr: sum by (job) (increase(station_gateway_webhook_refusals_total{reason=~"no_wrap|unwrap"}[1h])) >= 4
        labels: {severity: warning}
        annotations:
          summary: "A sealed webhook's receivers keep getting events that are sealed for another key."

      - alert: StationGatewayTokenExpiring
        expr: max by (job) (station_gateway_tokens_expiring) > 0
        labels: {severity: warning}
        annotations:
          summary: A token that is in use expires within a week. Replace it, and revoke it; the console names it.

      - alert: StationGatewayDroppingCallers
        expr: rate(station_gateway_dropped_connections_total{limit!="time"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Callers are being dropped for lack of {{ $labels.limit }}."
