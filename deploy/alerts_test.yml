# promtool test rules deploy/alerts_test.yml
# "slow" is over the limit, "fine" just under it, and "rare" has too few samples to tell.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'tokentail_ttft_seconds_bucket{model="slow",le="1"}', values: 0+900x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="slow",le="1.5"}', values: 0+1000x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="slow",le="+Inf"}', values: 0+1000x30 }
      - { series: 'tokentail_ttft_seconds_count{model="slow"}', values: 0+1000x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="fine",le="1"}', values: 0+960x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="fine",le="1.5"}', values: 0+1000x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="fine",le="+Inf"}', values: 0+1000x30 }
      - { series: 'tokentail_ttft_seconds_count{model="fine"}', values: 0+1000x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="rare",le="1"}', values: 0+1x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="rare",le="1.5"}', values: 0+2x30 }
      - { series: 'tokentail_ttft_seconds_bucket{model="rare",le="+Inf"}', values: 0+2x30 }
      - { series: 'tokentail_ttft_seconds_count{model="rare"}', values: 0+2x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: TokentailSlowFirstToken, exp_alerts: [] }
      - eval_time: 25m
        alertname: TokentailSlowFirstToken
        exp_alerts:
          - exp_labels: { severity: warning, model: slow }
            exp_annotations: { summary: TTFT p95 of slow is about 1.25s }

  - interval: 1m
    input_series:
      - { series: 'tokentail_gap_seconds_bucket{model="slow",le="0.2"}', values: 0+980x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="slow",le="0.3"}', values: 0+1000x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="slow",le="+Inf"}', values: 0+1000x30 }
      - { series: 'tokentail_gap_seconds_count{model="slow"}', values: 0+1000x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="fine",le="0.2"}', values: 0+992x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="fine",le="0.3"}', values: 0+1000x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="fine",le="+Inf"}', values: 0+1000x30 }
      - { series: 'tokentail_gap_seconds_count{model="fine"}', values: 0+1000x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="rare",le="0.2"}', values: 0+1x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="rare",le="0.3"}', values: 0+2x30 }
      - { series: 'tokentail_gap_seconds_bucket{model="rare",le="+Inf"}', values: 0+2x30 }
      - { series: 'tokentail_gap_seconds_count{model="rare"}', values: 0+2x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: TokentailStutteringStreams, exp_alerts: [] }
      - eval_time: 25m
        alertname: TokentailStutteringStreams
        exp_alerts:
          - exp_labels: { severity: warning, model: slow }
            exp_annotations: { summary: Gap p99 of slow is about 250ms }

  - interval: 1m
    input_series:
      - { series: 'tokentail_ttlt_seconds_bucket{model="slow",le="30"}', values: 0+900x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="slow",le="60"}', values: 0+1000x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="slow",le="+Inf"}', values: 0+1000x30 }
      - { series: 'tokentail_ttlt_seconds_count{model="slow"}', values: 0+1000x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="fine",le="30"}', values: 0+960x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="fine",le="60"}', values: 0+1000x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="fine",le="+Inf"}', values: 0+1000x30 }
      - { series: 'tokentail_ttlt_seconds_count{model="fine"}', values: 0+1000x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="rare",le="30"}', values: 0+1x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="rare",le="60"}', values: 0+2x30 }
      - { series: 'tokentail_ttlt_seconds_bucket{model="rare",le="+Inf"}', values: 0+2x30 }
      - { series: 'tokentail_ttlt_seconds_count{model="rare"}', values: 0+2x30 }
    alert_rule_test:
      - { eval_time: 5m, alertname: TokentailSlowAnswers, exp_alerts: [] }
      - eval_time: 25m
        alertname: TokentailSlowAnswers
        exp_alerts:
          - exp_labels: { severity: warning, model: slow }
            exp_annotations: { summary: TTLT p95 of slow is about 45s }

  - interval: 1m
    input_series:
      - { series: 'tokentail_requests_total{model="slow",outcome="ok"}', values: 0+50x30 }
      - { series: 'tokentail_requests_total{model="slow",outcome="timeout"}', values: 0+25x30 }
      - { series: 'tokentail_requests_total{model="slow",outcome="cancelled"}', values: 0+25x30 }
      - { series: 'tokentail_requests_total{model="fine",outcome="ok"}', values: 0+85x30 }
      - { series: 'tokentail_requests_total{model="fine",outcome="cancelled"}', values: 0+15x30 }
      - { series: 'tokentail_requests_total{model="rare",outcome="timeout"}', values: 0+1x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: TokentailUnansweredCalls
        exp_alerts:
          - exp_labels: { severity: critical, model: slow }
            exp_annotations: { summary: 50% of calls to slow fail or are cancelled }
