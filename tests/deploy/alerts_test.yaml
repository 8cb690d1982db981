# For `promtool test rules`. Each alert is quiet for three healthy hours, and then has its trouble.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="limner",instance="b"}', values: 1x180 0x60}
      - {series: 'up{job="limner",instance="a"}', values: 1x240}
      - {series: 'limner_model_info{job="limner",instance="a",model="m"}', values: 1x180 stale}
      - {series: 'limner_model_info{job="limner",instance="b",model="m"}', values: 1x180 stale}
      - {series: 'limner_workers{state="unresponsive"}', values: 0x100 1 0x80 1x60}
      - {series: 'limner_pickup_delay_seconds_bucket{le="0.25"}', values: 0+999x180 179820+900x60}
      - {series: 'limner_pickup_delay_seconds_bucket{le="1.0"}', values: 0+1000x180 180000+1000x60}
      - {series: 'limner_pickup_delay_seconds_bucket{le="+Inf"}', values: 0+1000x180 180000+1000x60}
      - {series: 'limner_requests_total{model="m",code="OK"}', values: 0+1000x240}
      - {series: 'limner_requests_total{model="m",code="INVALID_ARGUMENT"}', values: 0+100x240}
      - {series: 'limner_requests_total{model="m",code="INTERNAL"}', values: 0+5x180 900+50x60}
      - {series: 'limner_requests_total{model="m",code="RESOURCE_EXHAUSTED"}', values: 0+5x180 900+50x60}
      - {series: 'limner_request_duration_seconds_bucket{model="m",le="0.5"}', values: 0+999x180 179820+900x60}
      - {series: 'limner_request_duration_seconds_bucket{model="m",le="1.0"}', values: 0+1000x180 180000+1000x60}
      - {series: 'limner_request_duration_seconds_bucket{model="m",le="+Inf"}', values: 0+1000x180 180000+1000x60}
      - {series: 'limner_model_stale{model="m"}', values: 0x100 1 0x80 1x60}
      - {series: limner_worker_restarts_total, values: 0x100 1x80 1+1x60}
      - {series: 'limner_predictions_total{model="m",outcome="answered"}', values: 0+850x240}
      - {series: 'limner_predictions_total{model="m",outcome="unfamiliar"}', values: 0+15x180 2700+300x60}
      - {series: 'limner_predictions_total{model="m",outcome="unsure"}', values: 0+135x180 24300+700x60}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[3h])
        eval_time: 3h
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples:
          - {labels: '{alertname="LimnerDown"}', value: 1}
          - {labels: '{alertname="LimnerNoModel"}', value: 1}
          - {labels: '{alertname="LimnerFallingBehind"}', value: 1}
          - {labels: '{alertname="LimnerWorkerMissing"}', value: 1}
          - {labels: '{alertname="LimnerErrors"}', value: 1}
          - {labels: '{alertname="LimnerSlow"}', value: 1}
          - {labels: '{alertname="LimnerSaturated"}', value: 1}
          - {labels: '{alertname="LimnerReloadFailed"}', value: 1}
          - {labels: '{alertname="LimnerWorkersDying"}', value: 1}
          - {labels: '{alertname="LimnerUnfamiliarRising"}', value: 1}
          - {labels: '{alertname="LimnerUnsureRising"}', value: 1}
