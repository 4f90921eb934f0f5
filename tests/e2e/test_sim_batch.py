"""The sim as a batching server, and what `run` and `why` make of it."""

import json
import urllib.request

import pytest

APIS_WITH_A_CACHE = ["openai", "completions", "responses", "anthropic", "gemini", "bedrock", "llamacpp"]
INSTANT = ["--ttft", 0, "--gap", 0]


def causes(tokentail, run):
    done = tokentail("why", run.path, "--json")
    return [cause["id"] for cause in json.loads(done.stdout)["causes"]]


@pytest.mark.parametrize("api", APIS_WITH_A_CACHE)
def test_each_api_reports_the_cached_tokens_of_the_truth(sim, tokentail, api):
    server = sim(*INSTANT, "--prefix-cache", 10000)
    run = tokentail.run(
        server.url, "--api", api, "--model", "m", "--prefix-tokens", 200, "-n", 3, "--warmup", 0
    )
    truth = [(line["prompt_tokens"], line["cached_tokens"]) for line in server.truth(3)]
    assert [(each["prompt_tokens"], each.get("cached_tokens", 0)) for each in run.requests] == truth
    assert [cached for _, cached in truth] == [0, 192, 192]


def test_no_more_stream_than_there_are_slots_and_the_truth_adds_up(sim, tokentail):
    server = sim("--ttft", "20ms", "--gap", "5ms", "--slots", 2)
    tokentail.run(server.url, "-c", 5, "-n", 10, "--max-tokens", 10, "--warmup", 0)
    truth = server.truth(10)
    admitted = sorted(line["received_us"] + line["queue_us"] for line in truth)
    assert all(third - first >= 65000 for first, third in zip(admitted, admitted[2:], strict=False))
    for line in truth:
        assert line["written_us"][0] >= line["received_us"] + line["queue_us"] + line["prefill_us"]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{server.url}/metrics") as reply:
        page = dict(line.split() for line in reply.read().decode().splitlines() if line[0] != "#")
    assert page["vllm:generation_tokens_total"] == "100"
    assert float(page["vllm:request_queue_time_seconds_sum"]) == pytest.approx(
        sum(line["queue_us"] for line in truth) / 1e6
    )


def test_faults_and_hang_ups_free_their_slot(sim, tokentail):
    faults = ["--fault", "error,at=3,every=3", "--fault", "cut,at=4,every=4", "--fault", "tokens-per-chunk=2"]
    server = sim("--ttft", "1ms", "--gap", "1ms", "--slots", 1, *faults)
    run = tokentail.run(server.url, "-c", 3, "-n", 12, "--cancel", "30%", "--warmup", 0, code=3)
    assert len(run.requests) == 12
    assert {line["output_tokens"] for line in server.truth(12) if line["outcome"] == "error"} == {2}


def test_options_that_cannot_work_are_refused(tokentail):
    for options in (["--prefill-chunk", 8], ["--slots", 2, "--fault", "buffer"]):
        done = tokentail("sim", "--port", 0, *options)
        assert done.returncode == 2 and "next:" in done.stderr


PLANTED = {
    "queueing": (["--ttft", "10ms", "--gap", "10ms", "--slots", 1], ["-c", 4, "-n", 6, "--max-tokens", 20]),
    "prefill-interference": (
        ["--ttft", 0, "--gap", "10ms", "--prefill-rate", 4000],
        ["--rate", 2, "--arrivals", "constant", "-n", 4, "--prompt-tokens", 1200, "--warmup", 0],
    ),
    "batch-slowdown": (
        ["--ttft", "5ms", "--gap", "5ms", "--gap-per-stream", "10ms"],
        ["-c", 4, "-n", 4, "--max-tokens", 30],
    ),
    "kv-growth": (
        ["--ttft", "5ms", "--gap", "4ms", "--gap-per-1k", "300ms"],
        ["--prompt", "Go on", "-n", 2, "--max-tokens", 110, "--warmup", 0],
    ),
    "cold-start": (
        ["--ttft", "10ms", "--gap", "1ms", "--load-time", "1500ms"],
        ["-n", 5, "--max-tokens", 10],
    ),
    "prefix-cache-miss": (
        ["--ttft", "5ms", "--gap", "1ms", "--prefill-rate", 3000],
        ["--prefix-tokens", 1000, "-n", 4, "--max-tokens", 10],
    ),
}


@pytest.mark.parametrize("cause", PLANTED)
def test_why_names_what_the_server_was_built_to_do(sim, tokentail, cause):
    server_options, options = PLANTED[cause]
    found = causes(tokentail, tokentail.run(sim(*server_options).url, *options))
    assert cause in found


def test_an_agent_gains_from_the_prefix_cache(sim, tokentail):
    server = sim("--ttft", "1ms", "--gap", "100us", "--prefill-rate", 20000, "--prefix-cache", 100000)
    agent = [
        server.url,
        "--scenario",
        "agent",
        "-n",
        2,
        "--tool-time",
        "1ms",
        "--api",
        "llamacpp",
        "--warmup",
        0,
    ]
    cached = tokentail.run(*agent)
    count = len(cached.requests)
    plain = tokentail.run(*agent, "--extra", "cache_prompt=false")
    truth = server.truth(2 * count)
    spared = sum(line["cached_tokens"] for line in truth[:count])
    assert cached.summary["tokens"]["cached"] == spared > 0.7 * cached.summary["tokens"]["prompt"]
    assert plain.summary["tokens"]["cached"] == 0
    prefill_us = [sum(line["prefill_us"] for line in half) for half in (truth[:count], truth[count:])]
    assert prefill_us[0] < prefill_us[1] / 2
    assert cached.summary["prefix_cache"]["saved_at_most_ms"] > 0.5 * spared / count / 20
