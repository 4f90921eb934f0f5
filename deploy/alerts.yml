# Prometheus rules for `tokentail proxy`. The limits suit a chat: set your own, best at a bucket's bound,
# where the comparison is exact. Each alert waits for enough samples to bound its percentile.
groups:
  - name: tokentail
    rules:
      - alert: TokentailSlowFirstToken
        expr: |
          histogram_quantile(0.95, sum by (model, le) (rate(tokentail_ttft_seconds_bucket[10m]))) > 1
          and sum by (model) (increase(tokentail_ttft_seconds_count[10m])) >= 59
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "TTFT p95 of {{ $labels.model }} is about {{ $value | humanizeDuration }}"

      - alert: TokentailStutteringStreams
        expr: |
          histogram_quantile(0.99, sum by (model, le) (rate(tokentail_gap_seconds_bucket[10m]))) > 0.2
          and sum by (model) (increase(tokentail_gap_seconds_count[10m])) >= 299
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Gap p99 of {{ $labels.model }} is about {{ $value | humanizeDuration }}"

      - alert: TokentailSlowAnswers
        expr: |
          histogram_quantile(0.95, sum by (model, le) (rate(tokentail_ttlt_seconds_bucket[10m]))) > 30
          and sum by (model) (increase(tokentail_ttlt_seconds_count[10m])) >= 59
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "TTLT p95 of {{ $labels.model }} is about {{ $value | humanizeDuration }}"

      # The histograms hold only good calls, so an upstream that is down, or so slow that callers give up,
      # trips none of the above.
      - alert: TokentailUnansweredCalls
        expr: |
          sum by (model) (rate(tokentail_requests_total{outcome!="ok"}[10m]))
            / sum by (model) (rate(tokentail_requests_total[10m])) > 0.2
          and sum by (model) (increase(tokentail_requests_total[10m])) >= 20
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.model }} fail or are cancelled"
