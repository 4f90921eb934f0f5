# A GitHub Actions gate: copy it to .github/workflows/ and set the three values under `env`.
# Hosted runners are too noisy to serve a model on, so it wants a runner of your own that has tokentail.
name: latency
on: [pull_request, workflow_dispatch]

# Two trials at once would slow each other.
concurrency: latency

env:
  TODAY: http://localhost:8080
  CANDIDATE: http://localhost:8081
  BUDGET: ttft.p90<2s,tpot.p90<150ms,errors<=0

jobs:
  latency:
    runs-on: self-hosted
    timeout-minutes: 30
    steps:
      - name: Meet the budget
        run: |
          tokentail run "$CANDIDATE" --wait 5m -c 2 --max-tokens 16 --budget "$BUDGET" -o budget.jsonl --force
      - name: Be no worse than today
        # Exit code 4 is "undecided". Take out the last line's test to let that block a merge too.
        run: |
          tokentail compare "$TODAY" "$CANDIDATE" --wait 5m --max-tokens 16 -o trial.jsonl --force \
            --format markdown >> "$GITHUB_STEP_SUMMARY" || [ $? -eq 4 ]
      - name: Draw the trial
        if: ${{ !cancelled() && hashFiles('trial.jsonl') != '' }}
        run: |
          tokentail report trial.jsonl -o latency.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: latency
          path: |
            *.jsonl
            latency.html
