# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: A restart is let pass, and a longer absence is not
    interval: 1m
    input_series:
      - series: 'up{job="station-gateway", instance="a"}'
        values: 1 0 1 0 0
      - series: 'up{job="other"}'
        values: 0x4
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="StationGatewayDown", instance="a"}', value: 1}

  - name: An expiring token is one alert, however many instances see it
    interval: 1m
    input_series:
      - series: 'station_gateway_tokens_expiring{job="station-gateway", instance="a"}'
        values: 0 1
      - series: 'station_gateway_tokens_expiring{job="station-gateway", instance="b"}'
        values: 0 1
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="StationGatewayTokenExpiring"}', value: 1}

  - name: A standby is normal while another instance is active
    interval: 1m
    input_series:
      - series: 'station_gateway_active{job="station-gateway", instance="a"}'
        values: 1 1 0 0
      - series: 'station_gateway_active{job="station-gateway", instance="b"}'
        values: 0x3
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="StationGatewayNoActiveInstance"}', value: 1}

  - name: Only the active instance needs the broker, and every one the ledger
    interval: 1m
    input_series:
      - series: 'station_gateway_active{job="station-gateway", instance="a"}'
        values: 1x6
      - series: 'station_gateway_active{job="station-gateway", instance="b"}'
        values: 0x6
      - series: 'station_gateway_connected{job="station-gateway", instance="a", component="broker"}'
        values: 1 1 0 0 1 1 1
      - series: 'station_gateway_connected{job="station-gateway", instance="b", component="broker"}'
        values: 0x6
      - series: 'station_gateway_connected{job="station-gateway", instance="b", component="ledger"}'
        values: 1 1 1 1 1 0 0
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="StationGatewayDisconnected", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="StationGatewayDisconnected", instance="b"}', value: 1}

  - name: The first ledger alert fires at once, and passes
    interval: 1m
    input_series:
      - series: 'station_gateway_alerts_total{job="station-gateway", instance="a", alert="late_effect"}'
        values: 0 0 1x20
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="StationGatewayLedgerAlert", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: []

  - name: A breach fires at once, also before an instance's first scrape, and passes
    interval: 1m
    input_series:
      - series: 'station_gateway_lockout_breaches_total{job="station-gateway", instance="a"}'
        values: 0x14 1x20
      - series: 'station_gateway_lockout_breaches_total{job="station-gateway", instance="b"}'
        values: _x15 1x20
      - series: 'station_gateway_lockout_breaches_total{job="station-gateway", instance="c"}'
        values: 0x35
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="StationGatewayLockoutBreached", instance="a"}', value: 1}
          - {labels: '{alertname="StationGatewayLockoutBreached", instance="b"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: A restore waits for its acknowledgement
    interval: 1m
    input_series:
      - series: 'station_gateway_held_after_restore{job="station-gateway", instance="a"}'
        values: 1 0
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="StationGatewayHeldAfterRestore", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []

  - name: An entry in doubt grows more urgent
    interval: 1m
    input_series:
      - series: 'station_gateway_unresolved{job="station-gateway", instance="a", state="unknown"}'
        values: 1x4 0x60
      - series: 'station_gateway_unresolved{job="station-gateway", instance="a", state="needs_review"}'
        values: 0x4 1x60
      - series: 'station_gateway_blocked_callers{job="station-gateway", instance="a"}'
        values: 0x9 1x10 0x50
      - series: 'station_gateway_oldest_unresolved_seconds{job="station-gateway", instance="a"}'
        values: 0+60x65
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="StationGatewayNeedsReview", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="StationGatewayNeedsReview", instance="a"}', value: 1}
          - {labels: '{alertname="StationGatewayCallersBlocked", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="StationGatewayNeedsReview", instance="a"}', value: 1}
          - {labels: '{alertname="StationGatewayLongUnresolved", instance="a"}', value: 1}

  - name: Outcomes stay in memory, and a webhook stays halted
    interval: 1m
    input_series:
      - series: 'station_gateway_unrecorded{job="station-gateway", instance="a"}'
        values: 1x6
      - series: 'station_gateway_webhooks{job="station-gateway", instance="a", status="unreachable"}'
        values: 1x6
      - series: 'station_gateway_webhooks{job="station-gateway", instance="b", status="ready"}'
        values: 1x6
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="StationGatewayUnrecordedOutcomes", instance="a"}', value: 1}
          - {labels: '{alertname="StationGatewayWebhookHalted", instance="a"}', value: 1}

  - name: One change of a receiver's key is let pass, and two receivers with different keys are not
    interval: 1m
    input_series:
      - series: 'station_gateway_webhook_refusals_total{job="station-gateway", instance="a", reason="no_wrap"}'
        values: 0 1x20 5x5
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="StationGatewayWebhookWrongKey"}', value: 1}

  - name: An offset moves while an instance runs, or before its first scrape
    interval: 1m
    input_series:
      - series: 'station_gateway_offset_moves_total{job="station-gateway", instance="a"}'
        values: 0x14 1x20
      - series: 'station_gateway_offset_moves_total{job="station-gateway", instance="b"}'
        values: _x15 1x20
      - series: 'station_gateway_offset_moves_total{job="station-gateway", instance="c"}'
        values: 0x35
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="StationGatewayMessagesSkipped", instance="a"}', value: 1}
          - {labels: '{alertname="StationGatewayMessagesSkipped", instance="b"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: A refused reload, until one succeeds
    interval: 1m
    input_series:
      - series: 'station_gateway_reload_failed{job="station-gateway", instance="a"}'
        values: 0 1 0
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="StationGatewayReloadFailed", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []

  - name: A clock that is far out, either way
    interval: 1m
    input_series:
      - series: 'station_gateway_clock_offset_seconds{job="station-gateway", instance="a"}'
        values: -90000x2
      - series: 'station_gateway_clock_offset_seconds{job="station-gateway", instance="b"}'
        values: 40x2
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="StationGatewayClockInDoubt", instance="a"}', value: 1}

  - name: Slow callers are their own fault, and a lack of room is not
    interval: 1m
    input_series:
      - series: 'station_gateway_dropped_connections_total{job="station-gateway", instance="b", limit="time"}'
        values: 0+5x9
      - series: 'station_gateway_dropped_connections_total{job="station-gateway", instance="a", limit="memory"}'
        values: 0+5x9
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="StationGatewayDroppingCallers", instance="a"}', value: 1}

  - name: A ledger alert fires when it was raised before the instance's first scrape
    interval: 1m
    input_series:
      - series: 'station_gateway_alerts_total{job="station-gateway", instance="a", alert="late_effect"}'
        values: _x15 1x20
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="StationGatewayLedgerAlert", instance="a"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
