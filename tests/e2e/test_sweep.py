"""`tokentail sweep` on the sim. The rules of the knee are tested on a virtual clock, in test_curve.c."""

import json
import signal

import pytest
from client import PATIENCE_S, wait_for

QUICK = ["--cool-down", 0, "-o", "sweep.jsonl", "--json"]


def sweep(tokentail, server, *options, code=0):
    done = tokentail("sweep", server.url, *QUICK, *options)
    assert done.returncode == code, done.stderr + done.stdout
    return json.loads(done.stdout), done.stderr


def values(result):
    return [step["value"] for step in result["curve"]["steps"]]


def test_it_finds_the_slots_stops_and_show_prints_the_same(sim, tokentail):
    server = sim("--ttft", "40ms", "--gap", "15ms", "--slots", 2)
    result, _ = sweep(tokentail, server, "--vary", "streams=8,2,4,16", "--max-tokens", 12, "--warmup", 0)
    assert (result["curve"]["knee"], result["curve"]["slots"]) == (2, 2)
    assert values(result) == [2, 4] and len(result["groups"]) == 2
    assert json.loads(tokentail("show", "sweep.jsonl", "--json").stdout) == result
    text = tokentail("show", "sweep.jsonl").stdout
    assert "knee    2 streams" in text and max(map(len, text.splitlines())) <= 80


def test_every_measured_request_finds_its_depth_cached(sim, tokentail):
    server = sim("--ttft", 0, "--gap", "1ms", "--prefix-cache", 100000)
    result, _ = sweep(tokentail, server, "--vary", "depth=0,320,1600", "--max-tokens", 4, "-n", 3)
    groups = [result["groups"][step["group"] - 1] for step in result["curve"]["steps"]]
    assert [(group["requests"]["ok"], group["tokens"]["cached"]) for group in groups] == [
        (3, 0),
        (3, 960),
        (3, 4800),
    ]


def test_a_budget_ends_the_climb_and_sets_the_exit_code(sim, tokentail):
    server = sim("--ttft", "20ms", "--gap", 0)
    result, _ = sweep(tokentail, server, "--budget", "ttft.p50<10ms", code=1)
    assert (result["verdict"], values(result)) == ("fail", [1])
    loose = ["--budget", "ttft.p50<10s", "--allow-untrusted", "--force"]
    result, _ = sweep(tokentail, server, "--vary", "rate=100,200", "-n", 20, "--keep-going", *loose)
    assert result["verdict"] == "pass" and result["curve"]["goodput_per_s"] > 0


def test_a_priced_sweep_uses_no_more_than_it_said(sim, tokentail):
    server = sim("--ttft", 0, "--gap", 0)
    result, said = sweep(tokentail, server, "--vary", "prompt-tokens=50-200", "--price", "1/2")
    most = int(said.split(" steps and ")[1].split()[0])
    assert values(result) == [50, 100, 200]
    assert 18 <= len(server.truth(21)) <= most
    assert tokentail("sweep", server.url, "--vary", "rate", "--price", "1/2").returncode == 2


@pytest.mark.parametrize("cool_down", ["0", "1h"], ids=["in a step", "between steps"])
def test_an_interrupted_sweep_keeps_its_whole_steps(sim, tokentail, tmp_path, cool_down):
    server = sim("--ttft", 0, "--gap", 0, "--prefill-rate", 1000)
    process = tokentail.spawn(
        "sweep",
        server.url,
        *QUICK,
        "--cool-down",
        cool_down,
        "--vary",
        "prompt-tokens=10,100000",
        "--warmup",
        0,
    )
    path, mark = tmp_path / "sweep.jsonl", "step_is_whole" if cool_down == "1h" else '"sweep_value":100000'
    wait_for(lambda: path.exists() and mark in path.read_text())
    process.send_signal(signal.SIGINT)
    stdout, _ = process.communicate(timeout=PATIENCE_S)
    assert values(json.loads(stdout)) == [10]


def test_a_step_that_loses_requests_is_not_left_open(sim, tokentail):
    server = sim("--ttft", "1ms", "--gap", "0", "--fault", "429,every=4")
    sweep(tokentail, server, "--budget", "ttft.p90<20s", "-n", 12, "--warmup", 0, code=3)
    assert "1 stream could not last" in " ".join(tokentail("show", "sweep.jsonl").stdout.split())


def test_failures_end_it(sim, tokentail):
    result, _ = sweep(tokentail, sim("--fault", "status=500"), "--warmup", 0, code=3)
    assert [step["strain"] for step in result["curve"]["steps"]] == ["fails"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--vary", "threads=1,2"], "tokentail tune"),
        (["--vary", "depth=1,000,2,000"], "--vary"),
        (["--vary", "streams=1.5"], "cannot hold"),
        (["--vary", "streams=8-2"], "does not rise"),
        (["-c", 4], "cannot go with -c"),
        (["--vary", "prompt-tokens", "--prompt", "Hi"], "cannot go with"),
    ],
)
def test_bad_steps_are_refused(tokentail, closed_port, options, words):
    done = tokentail("sweep", f"http://127.0.0.1:{closed_port}", *options)
    assert done.returncode == 2 and words in done.stderr
