"""What users stored with an earlier release opens whole. The samples are never rewritten."""

import itertools
import json
import statistics
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "samples"
# llama-server under a CPU quota of 1.25 cores.
RUN_V1 = SAMPLES / "run-v1.jsonl"


def result(tokentail, *arguments):
    done = tokentail(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_version_1_run_gives_the_figures_of_its_chunks(tokentail):
    lines = [json.loads(line) for line in RUN_V1.read_text().splitlines()]
    requests = [line for line in lines if line["kind"] == "request" and not line.get("warmup")]
    times_ms = [[us / 1000 for us in request["chunks"]["after_due_us"]] for request in requests]
    gaps_ms = [later - earlier for times in times_ms for earlier, later in itertools.pairwise(times)]

    summary = result(tokentail, "show", RUN_V1)
    assert summary["requests"] == {"ok": 4, "failed": 0, "cancelled": 0, "unsent": 0}
    assert summary["tokens"]["output"] == 160
    assert summary["ttft_ms"]["p50"] == pytest.approx(statistics.median(times[0] for times in times_ms))
    assert summary["gap_ms"]["n"] == len(gaps_ms)
    assert summary["gap_ms"]["p99"] == pytest.approx(
        statistics.quantiles(gaps_ms, n=100, method="inclusive")[98]
    )
    assert summary["server"]["quantisation"] == "Q8_0"
    assert summary["machine"]["cores"] == 2


def test_its_counters_still_name_the_cause(tokentail):
    assert result(tokentail, "why", RUN_V1)["causes"][0]["id"] == "cpu-quota"


def test_a_version_1_budget_is_read_whole(tokentail, sim):
    tokentail("run", sim("--ttft", "400ms", "--gap", "1ms").url, "-n", 1, "--warmup", 0, "-o", "run.jsonl")
    causes = result(tokentail, "why", "run.jsonl", "--budget", SAMPLES / "budget-v1.txt")["causes"]
    assert any("against a limit of 300 ms" in cause["evidence"] for cause in causes)
