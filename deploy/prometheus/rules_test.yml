# promtool test rules deploy/prometheus/rules_test.yml
# Series have a sample a minute. Each check lists the labels with which one alert is firing.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A worker that stays down alerts, and a restart or another job does not
    interval: 1m
    input_series:
      - series: up{job="pbv", instance="a"}
        values: 1 0x9
      - series: up{job="pbv", instance="b"}
        values: 1 1 1 1 0 0 1x4
      - series: up{job="node", instance="c"}
        values: 0x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvWorkerDown", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvWorkerDown", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{job="pbv", instance="a"}', value: 1}]

  - name: Workers that own nothing alert
    interval: 1m
    input_series:
      - series: up{job="pbv", instance="a"}
        values: 1x30
      - series: pbv_lag_records{job="pbv", instance="a", partition="0"}
        values: 0x9 stale
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvNothingIngested", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvNothingIngested", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{job="pbv"}', value: 1}]

  - name: Having no target at all alerts
    interval: 1m
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvNothingIngested", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{}', value: 1}]

  - name: A standby beside an owner does not alert
    interval: 1m
    input_series:
      - series: up{job="pbv", instance="a"}
        values: 1x30
      - series: up{job="pbv", instance="b"}
        values: 1x30
      - series: pbv_lag_records{job="pbv", instance="a", partition="0"}
        values: 0x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvNothingIngested", alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: Growing lag alerts across a change of owner
    interval: 1m
    input_series:
      - series: pbv_lag_records{job="pbv", instance="a", partition="0"}
        values: 20000+5000x6 stale
      - series: pbv_lag_records{job="pbv", instance="b", partition="0"}
        values: _x8 60000+5000x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvLagGrowing", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvLagGrowing", alertstate="firing"})
        eval_time: 13m
        exp_samples: [{labels: '{job="pbv", partition="0"}', value: 1}]

  - name: Catching up, or a small lag that grows, does not alert
    interval: 1m
    input_series:
      - series: pbv_lag_records{job="pbv", instance="a", partition="0"}
        values: 900000-10000x30
      - series: pbv_lag_records{job="pbv", instance="a", partition="1"}
        values: 0+100x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvLagGrowing", alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: A checkpoint that stops alerts, and a current or a starting worker does not
    interval: 1m
    input_series:
      - series: pbv_last_checkpoint_timestamp_seconds{job="pbv", instance="a"}
        values: 1+60x5 301x15
      - series: pbv_last_checkpoint_timestamp_seconds{job="pbv", instance="b"}
        values: 1+60x20
      - series: pbv_last_checkpoint_timestamp_seconds{job="pbv", instance="c"}
        values: 0x20
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvCheckpointsStale", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvCheckpointsStale", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{job="pbv", instance="a"}', value: 1}]

  - name: Dead letters alert for a while, and tombstones never
    interval: 1m
    input_series:
      - series: pbv_dead_letters_total{job="pbv", instance="a", reason="malformed"}
        values: 0x19 3x40
      - series: pbv_dead_letters_total{job="pbv", instance="a", reason="tombstone"}
        values: 5+10x60
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvDeadLetters", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvDeadLetters", alertstate="firing"})
        eval_time: 22m
        exp_samples: [{labels: '{job="pbv", reason="malformed"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvDeadLetters", alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: Dead letters from before the first scrape alert
    interval: 1m
    input_series:
      - series: pbv_dead_letters_total{job="pbv", instance="a", reason="missing_items"}
        values: _x5 700x40
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvDeadLetters", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{job="pbv", reason="missing_items"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvDeadLetters", alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: A loss alerts for an hour
    interval: 1m
    input_series:
      - series: pbv_lost_offsets_total{job="pbv", instance="a", partition="0"}
        values: 0x79 40x80
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 75m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 81m
        exp_samples: [{labels: '{job="pbv", partition="0"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 135m
        exp_samples: [{labels: '{job="pbv", partition="0"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 145m
        exp_samples: []

  - name: A loss while no worker ran alerts
    interval: 1m
    input_series:
      - series: pbv_lost_offsets_total{job="pbv", instance="a", partition="0"}
        values: 0x9 stale
      - series: pbv_lost_offsets_total{job="pbv", instance="b", partition="0"}
        values: _x180 500x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 170m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 181m
        exp_samples: [{labels: '{job="pbv", partition="0"}', value: 1}]

  - name: A loss from before the first scrape alerts
    interval: 1m
    input_series:
      - series: pbv_lost_offsets_total{job="pbv", instance="a", partition="0"}
        values: 500x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: '{job="pbv", partition="0"}', value: 1}]

  - name: An old loss does not alert again after a handover or an outage
    interval: 1m
    input_series:
      - series: pbv_lost_offsets_total{job="pbv", instance="a", partition="0"}
        values: 500x90 stale
      - series: pbv_lost_offsets_total{job="pbv", instance="b", partition="0"}
        values: _x89 500x10 stale
      - series: pbv_lost_offsets_total{job="pbv", instance="c", partition="0"}
        values: _x240 500x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 90m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 95m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOffsetsLost", alertstate="firing"})
        eval_time: 245m
        exp_samples: []

  - name: Slow requests alert
    interval: 1m
    input_series:
      - series: pbv_request_duration_seconds_bucket{job="pbv", instance="a", type="rules", status="ok", le="5.0"}
        values: 0+80x30
      - series: pbv_request_duration_seconds_bucket{job="pbv", instance="a", type="rules", status="ok", le="10.0"}
        values: 0+100x30
      - series: pbv_request_duration_seconds_bucket{job="pbv", instance="a", type="rules", status="ok", le="+Inf"}
        values: 0+100x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvRequestsSlow", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvRequestsSlow", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="pbv", type="rules"}', value: 1}]

  - name: A few slow requests, or no requests, do not alert
    interval: 1m
    input_series:
      - series: pbv_request_duration_seconds_bucket{job="pbv", instance="a", type="rules", status="ok", le="5.0"}
        values: 0+98x20 1960x20
      - series: pbv_request_duration_seconds_bucket{job="pbv", instance="a", type="rules", status="ok", le="10.0"}
        values: 0+100x20 2000x20
      - series: pbv_request_duration_seconds_bucket{job="pbv", instance="a", type="rules", status="ok", le="+Inf"}
        values: 0+100x20 2000x20
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvRequestsSlow", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvRequestsSlow", alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: Exact history that stays under half of its best alerts
    interval: 1m
    input_series:
      - series: pbv_exact_history_seconds{job="pbv", instance="a"}
        values: 86400x30 7200x100
      - series: pbv_last_checkpoint_timestamp_seconds{job="pbv", instance="a"}
        values: 1+60x130
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvExactHistoryShrinking", alertstate="firing"})
        eval_time: 60m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvExactHistoryShrinking", alertstate="firing"})
        eval_time: 120m
        exp_samples: [{labels: '{job="pbv"}', value: 1}]

  - name: The steps of compression, or a worker that restores, do not alert
    interval: 1m
    input_series:
      - series: pbv_exact_history_seconds{job="pbv", instance="a"}
        values: 600+60x39 600+60x39 600+60x39 600+60x39
      - series: pbv_last_checkpoint_timestamp_seconds{job="pbv", instance="a"}
        values: 1+60x160
      - series: pbv_exact_history_seconds{job="pbv", instance="b"}
        values: 900000x5 0x150
      - series: pbv_last_checkpoint_timestamp_seconds{job="pbv", instance="b"}
        values: 0x160
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvExactHistoryShrinking", alertstate="firing"})
        eval_time: 125m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvExactHistoryShrinking", alertstate="firing"})
        eval_time: 155m
        exp_samples: []

  - name: A watch that is named for it pages while it has results, also as it moves, and a failing one warns
    interval: 20s
    input_series:
      - series: pbv_watch_results{job="pbv", instance="a", watch="alert-spike"}
        values: 0x8 2x5 stale
      - series: pbv_watch_results{job="pbv", instance="b", watch="alert-spike"}
        values: _x16 2x5 0x20
      - series: pbv_watch_results{job="pbv", instance="a", watch="bestsellers"}
        values: 20x40
      - series: pbv_watch_failing{job="pbv", instance="a", watch="bestsellers"}
        values: 0x5 1x40
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvWatchHasResults", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvWatchHasResults", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{job="pbv", watch="alert-spike"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvWatchHasResults", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvWatchFailing", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{job="pbv", watch="bestsellers"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvWatchFailing", alertstate="firing"})
        eval_time: 5m
        exp_samples: []

  - name: An outage of Kafka alerts, and a leader election does not
    interval: 1m
    input_series:
      - series: pbv_kafka_reachable{job="pbv", instance="a"}
        values: 1 0 1 1 0x5
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvKafkaUnreachable", alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvKafkaUnreachable", alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{job="pbv", instance="a"}', value: 1}]

  - name: A transaction that holds ingest up alerts, and a busy transactional producer does not
    interval: 1m
    input_series:
      - series: pbv_uncommitted_records{job="pbv", instance="a", partition="0"}
        values: 40x20
      - series: pbv_transactions_total{job="pbv", instance="a", partition="0"}
        values: 0+100x10 1000x9
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOpenTransaction", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvOpenTransaction", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{labels: '{job="pbv", partition="0"}', value: 1}]

  - name: A topic with too few replicas alerts until it has them
    interval: 1m
    input_series:
      - series: pbv_missing_replicas{job="pbv", instance="a", topic="pbv.checkpoints"}
        values: 2 2 0 0
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvTooFewReplicas", alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: '{job="pbv", topic="pbv.checkpoints"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="PbvTooFewReplicas", alertstate="firing"})
        eval_time: 3m
        exp_samples: []
