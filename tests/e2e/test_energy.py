"""Energy and the price of GPUs, from a stand-in for NVML to what the commands print."""

import json
import sys

import pytest
from mocks import finish, stream, token

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="NVML is loaded only on Linux")


def answering_in(mock, seconds):
    return mock(post=stream(*[step for _ in range(20) for step in (seconds / 20, token())], finish()))


def shown(tokentail, path):
    return json.loads(tokentail("show", path, "--json").stdout), " ".join(
        tokentail("show", path).stdout.split()
    )


@linux_only
@pytest.mark.parametrize(
    ("state", "basis"),
    [({}, "server"), ({"OLD": 1}, "server"), ({"SERVER_PID": 0}, "busy")],
    ids=["energy", "watts only", "container"],
)
def test_only_the_gpus_in_use_are_counted(tokentail, mock, nvml, state, basis):
    gpus = nvml(GPUS=3, IDLE_GPUS=1, SERVER_MB=9000, WATTS=300, **state)
    run = tokentail.once(answering_in(mock, 8).url, "--gpu-price", "1.80", env=gpus)
    assert len({source["name"] for source in run.lines("source") if source["role"] == "gpu"}) == 3
    summary, text = shown(tokentail, run.path)
    energy, rate = summary["energy"], summary["output_tokens_per_s"]
    assert energy["gpus_counted"] == 2
    assert energy["gpu_watts"] == pytest.approx(600, rel=0.03)
    assert energy["joules_per_output_token"] == pytest.approx(
        (600 + (energy["cpu_watts"] or 0)) / rate, rel=0.03
    )
    assert summary["gpus"]["basis"] == basis
    assert summary["gpus"]["cost_per_million_tokens"] == pytest.approx(1000 / rate)
    assert "J an output token" in text
    assert "with idle draw and others' use" in text


@linux_only
def test_a_run_too_short_for_its_samples_gives_no_energy(tokentail, mock, nvml):
    run = tokentail.once(answering_in(mock, 0.4).url, env=nvml(SERVER_MB=9000, WATTS=300))
    summary, text = shown(tokentail, run.path)
    assert (summary["energy"]["mean_watts"], summary["energy"]["withheld"]) == (None, "few-samples")
    assert "run for longer" in text


def test_a_price_says_how_many_gpus_it_assumed(tokentail, sim):
    run = tokentail.once(sim("--ttft", "5ms", "--gap", "1ms").url, "--no-watch", "--gpu-price", "3.6")
    summary, text = shown(tokentail, run.path)
    assert summary["energy"] is None
    assert (summary["gpus"]["basis"], summary["gpus"]["tokens_per_gpu_s"]) == ("assumed", None)
    assert summary["gpus"]["cost_per_million_tokens"] == pytest.approx(1000 / summary["output_tokens_per_s"])
    assert "1 GPU, assumed since none was seen" in text


@pytest.mark.parametrize("price", ["0", "-1", "cheap"])
def test_a_price_that_is_no_positive_number_is_refused(tokentail, mock, price):
    done = tokentail("run", mock().url, f"--gpu-price={price}")
    assert done.returncode == 2
    assert f"--gpu-price cannot be '{price}'" in done.stderr


def test_a_sweep_sets_a_users_speed_against_a_gpus_throughput(tokentail, sim):
    url, path = sim("--ttft", "5ms", "--gap", "10ms").url, tokentail.folder / "sweep.jsonl"
    load = ["--vary", "streams=1,4", "--max-tokens", 8, "--cool-down", "0s"]
    done = tokentail("sweep", url, *load, "--gpus", 4, "--gpu-price", "0.9", "-o", path)
    assert done.returncode == 0, done.stderr
    summary, text = shown(tokentail, path)
    assert len(summary["curve"]["steps"]) == 2
    for step in summary["curve"]["steps"]:
        assert step["tokens_per_user_s"] == pytest.approx(1000 / step["tpot_ms"]["p50"])
        assert step["tokens_per_gpu_s"] == pytest.approx(step["output_tokens_per_s"] / 4)
        assert step["cost_per_million_tokens"] == pytest.approx(1000 / step["output_tokens_per_s"])
    assert "4 GPUs, as --gpus says" in text
