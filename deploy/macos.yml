# Builds and tests tokentail on Apple silicon: copy it to .github/workflows/. It was never run.
# A hosted runner is a virtual machine with no real GPU, so use a Mac of your own to try the GPU's counters.
name: macos
on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  test:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: make deps all
      - name: Record this Mac's counters beside the simulated server
        run: |
          build/tokentail sim --port 8099 --gap 20ms &
          trap "kill $!" EXIT
          build/tokentail run http://127.0.0.1:8099 --wait 30s --duration 10s -o mac.jsonl
          build/tokentail why mac.jsonl
          for counter in busy_us server_footprint_bytes memory_pressure_level decompressions low_power; do
            grep -q "\"$counter\"" mac.jsonl || { echo "The run has no $counter."; exit 1; }
          done
      - name: Test
        if: ${{ !cancelled() }}
        run: make test
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: mac-counters
          path: mac.jsonl
