# Generated from deploy/monitoring/alerts.yaml by scripts/generate.py.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: limner
spec:
  # docs/deploying.md says what to do about each.
  groups:
    - name: limner
      rules:
        - alert: LimnerDown
          expr: up{job="limner"} == 0 or absent(up{job="limner"})
          for: 2m
          labels: {severity: critical}
          annotations: {summary: A limner server cannot be scraped.}
        - alert: LimnerNoModel
          expr: up{job="limner"} == 1 unless on (job, instance) limner_model_info
          for: 2m
          labels: {severity: critical}
          annotations: {summary: A limner server has no model to serve.}
        - alert: LimnerErrors
          expr: |
            sum(rate(limner_requests_total{code=~"INTERNAL|DEADLINE_EXCEEDED|NOT_FOUND"}[5m]))
              / sum(rate(limner_requests_total[5m])) > 0.01
          for: 5m
          labels: {severity: critical}
          annotations: {summary: Over 1% of calls fail.}
        - alert: LimnerSlow
          expr: |
            histogram_quantile(0.99,
              sum by (model, le) (rate(limner_request_duration_seconds_bucket[5m]))) > 0.5
          for: 10m
          labels: {severity: warning}
          annotations: {summary: The slowest 1% of calls take over half a second.}
        - alert: LimnerFallingBehind
          # A call that expires inside gRPC reaches no counter, but those around it are late too.
          expr: |
            histogram_quantile(0.99,
              sum by (instance, le) (rate(limner_pickup_delay_seconds_bucket[5m]))) > 0.25
          for: 5m
          labels: {severity: warning}
          annotations: {summary: Calls wait over a quarter of a second before a worker reads them.}
        - alert: LimnerSaturated
          expr: |
            sum(rate(limner_requests_total{code="RESOURCE_EXHAUSTED"}[5m]))
              / sum(rate(limner_requests_total[5m])) > 0.01
          for: 5m
          labels: {severity: critical}
          annotations: {summary: Over 1% of calls are refused for want of room.}
        - alert: LimnerReloadFailed
          # A broken file fails only once, so this holds until that model next loads.
          expr: limner_model_stale == 1
          for: 2m
          labels: {severity: warning}
          annotations: {summary: A model's file could not be loaded.}
        - alert: LimnerWorkersDying
          expr: increase(limner_worker_restarts_total[15m]) > 2
          labels: {severity: warning}
          annotations: {summary: Workers keep dying or freezing.}
        - alert: LimnerWorkerMissing
          expr: limner_workers{state="unresponsive"} > 0
          for: 2m
          labels: {severity: warning}
          annotations: {summary: A worker has stopped and its replacement does not start.}
        - record: model_outcome:limner_declined:share30m
          expr: |
            sum by (model, outcome) (rate(limner_predictions_total{outcome=~"unfamiliar|unsure"}[30m]))
              / on (model) group_left ()
            (sum by (model) (rate(limner_predictions_total[30m])) > 100 / 1800)
        - alert: LimnerUnfamiliarRising
          # A model declines a few percent of images like its own as unfamiliar.
          expr: model_outcome:limner_declined:share30m{outcome="unfamiliar"} > 0.1
          for: 15m
          labels: {severity: warning}
          annotations: {summary: Over 10% of images are unlike the model's training images.}
        - alert: LimnerUnsureRising
          # The usual share depends on the model, so it is compared with its own past day.
          expr: |
            model_outcome:limner_declined:share30m{outcome="unsure"}
              > 0.05 + 1.5 * avg_over_time(model_outcome:limner_declined:share30m{outcome="unsure"}[1d] offset 1h)
          for: 15m
          labels: {severity: warning}
          annotations: {summary: The model is unsure far more often than in the past day.}
