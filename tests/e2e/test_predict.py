"""`tokentail predict`, `sim --like` and their parts of the report, on a server with code of its own."""

import json
import random
import re

import pytest
from browser import browser, data_of, report, request, visit, write_run  # noqa: F401
from playwright.sync_api import expect

# ruff: noqa: F811  (the fixtures above are named again as arguments)


def closed_loop(streams, count, slots=None):
    """A step takes 10 ms, 1 ms for each further stream, and 0.1 ms for each prompt token."""
    draw = random.Random(streams)
    lines, queue, running, now_us = [], [], [], 0

    def send():
        if (number := len(lines)) < count:
            moments = {"due_us": now_us, "sent_us": now_us}
            lengths = {"prompt_tokens": draw.randint(20, 400), "output_tokens": draw.randint(10, 40)}
            lines.append(request(number, []) | moments | lengths | {"times": []})
            queue.append(lines[-1])

    for _ in range(streams):
        send()
    while queue or running:
        step_us = 10_000 + 1000 * max(len(running) - 1, 0)
        while queue and len(running) != slots and (queue[0]["sent_us"] < now_us or not running):
            running.append(queue.pop(0))
            step_us += 100 * running[-1]["prompt_tokens"]
        now_us += step_us
        for line in list(running):
            line["times"].append(now_us - line["due_us"])
            if len(line["times"]) == line["output_tokens"]:
                running.remove(line)
                line["end_us"] = now_us
                send()
    for line in lines:
        times = line.pop("times")
        line["chunks"] = {"kinds": "t" * len(times), "after_due_us": times, "size_bytes": [4] * len(times)}
    return lines


@pytest.fixture
def measured(tmp_path):
    def write(streams, count=None, **server):
        lines = closed_loop(streams, count or 20 * streams, **server)
        return write_run(tmp_path / f"c{streams}-{len(server)}.jsonl", lines, [{"streams": streams}])

    return write


@pytest.fixture
def light(measured):
    return [measured(1), measured(2), measured(6)]


def json_of(tokentail, *arguments, code=0):
    done = tokentail(*arguments, "--json")
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("options", "server"), [([], {}), (["--set", "slots=8"], {"slots": 8})])
def test_four_times_the_load_is_predicted(tokentail, measured, light, options, server):
    truth = json_of(tokentail, "show", measured(24, **server))
    predicted = json_of(tokentail, "predict", *light, "-c", 24, "-n", 480, *options)
    for figure in ("ttft_ms", "tpot_ms"):
        low, high = predicted["intervals"][f"{figure}.p50"]
        assert low < truth[figure]["p50"] < high
        assert predicted[figure]["p50"] == pytest.approx(truth[figure]["p50"], rel=0.1)
    assert predicted["output_tokens_per_s"] == pytest.approx(truth["output_tokens_per_s"], rel=0.05)
    model = predicted["model"]
    learned = [model["step_ms"], model["per_stream_ms"], model["per_1000_prompt_tokens_ms"]]
    assert learned == pytest.approx([10, 1, 100], rel=0.03)
    assert any("memory does not run out" in each for each in predicted["assumptions"])


def test_a_predicted_run_is_marked_and_other_commands_read_it(tokentail, light, report, visit):
    done = tokentail("predict", *light, "--rate", 10, "--duration", "20s", "-o", "p.jsonl")
    assert "prefill shares a step with decoding" in " ".join(done.stdout.split())
    assert "predicted and not measured" in tokentail("show", "p.jsonl").stdout
    assert tokentail("check", "p.jsonl", "--budget", "ttft.p50<1s").returncode == 0
    assert tokentail("check", "p.jsonl", "--budget", "ttft.p50<1ms").returncode == 1
    tokentail("predict", *light, "--rate", 10, "--duration", "20s", "--set", "speed=0.5", "-o", "slow.jsonl")
    assert tokentail("compare", "p.jsonl", "slow.jsonl").returncode == 1
    expect(visit(report("p.jsonl")).locator("h1")).to_contain_text("Predicted")
    assert "itself a prediction" in tokentail("predict", "p.jsonl").stderr
    assert "--force" in tokentail("predict", *light, "-o", "p.jsonl").stderr


def test_the_highest_load_is_the_last_that_meets_the_budget(tokentail, light):
    budget = ["--budget", "tpot.p50<30ms", "-n", 300]
    streams = json_of(tokentail, "predict", *light, *budget)["capacity"]["streams"]
    at, above = (json_of(tokentail, "predict", *light, "-c", n, "-n", 300) for n in (streams, streams + 1))
    assert at["tpot_ms"]["p50"] < 30 < above["tpot_ms"]["p50"] * 1.03


def test_the_fewest_replicas_and_their_cost(tokentail, light):
    asked = [*light, "--budget", "tpot.p50<20ms", "--rate", 60, "-n", 400]
    found = json_of(tokentail, "predict", *asked, "--gpu-price", "$3.60")
    replicas = found["capacity"]["replicas"]
    assert replicas > 2
    assert found["cost_per_million_tokens"] == pytest.approx(1000 * replicas / found["output_tokens_per_s"])
    assert json_of(tokentail, "predict", *asked, "--replicas", replicas // 2, code=1)["verdict"] == "fail"


def test_the_replicas_that_a_search_finds_hold_the_rate_for_long(tokentail, light):
    asked = [*light, "--budget", "ttft.p90<300ms", "--rate", 60]
    replicas = json.loads(tokentail("predict", *asked, "--json").stdout)["capacity"]["replicas"]
    longer = tokentail("predict", *asked, "--replicas", replicas, "--duration", "4m", "--json")
    assert json.loads(longer.stdout)["ttft_ms"]["p90"] < 330


def test_sessions_and_shared_prefixes_are_served_from_the_cache(tokentail, light):
    load = [*light, "-c", 2, "-n", 20, "--turns", 3, "--prefix-tokens", 320, "--max-tokens", 16]
    cached, cold = (json_of(tokentail, "predict", *load, *off) for off in ([], ["--set", "prefix-cache=0"]))
    assert cached["requests"]["ok"] == 60
    assert cached["tokens"]["cached"] > 59 * 300
    assert cold["ttft_ms"]["p50"] > cached["ttft_ms"]["p50"] + 30


def test_what_the_runs_cannot_tell_is_not_trusted(tokentail, tmp_path, measured, light):
    draw = random.Random(1)
    failing = closed_loop(4, 40)
    failing[7] |= {"outcome": "failed", "error": "http"}
    hosted = [
        request(n, [draw.uniform(50, 150) for _ in range(40)], draw.randint(300, 400)) for n in range(60)
    ]
    for runs, options, doubt in [
        (light, ["-c", 100, "-n", 200], "far beyond"),
        (light, ["--prompt-tokens", 20000, "-n", 20], "far beyond"),
        ([write_run(tmp_path / "failing.jsonl", failing)], ["-n", 20], "requests failed"),
        ([measured(1)], ["-c", 4, "-n", 20], "never had two streams"),
        ([write_run(tmp_path / "hosted.jsonl", hosted)], ["-c", 4, "-n", 20], "batch cannot be seen"),
    ]:
        timing = json_of(tokentail, "predict", *runs, *options, "-o", "p.jsonl", "--force")["timing"]
        assert not timing["trusted"]
        assert doubt in timing["doubt"]
        assert tokentail("check", "p.jsonl", "--budget", "ttft.p50<1h").returncode == 4


def test_bad_questions_are_refused(tokentail, tmp_path, light):
    other = write_run(tmp_path / "other.jsonl", closed_loop(2, 9), [{"model": "other"}])
    tiny = write_run(tmp_path / "tiny.jsonl", [request(0, [10] * 5)])
    for arguments, code, words in [
        ([*light, "--set", "slot=2"], 2, "slots"),
        ([*light, "--gpu-price", "cheap"], 2, "--gpu-price"),
        ([*light, "--set", "kv-tokens=10", "-n", 20], 2, "does not fit"),
        ([*light, other], 2, "several models"),
        ([tiny], 4, "a fit needs"),
    ]:
        done = tokentail("predict", *arguments)
        assert (done.returncode, words in done.stderr) == (code, True), done.stderr


def test_a_calibration_states_its_budget_and_is_kept(tokentail, sim):
    server = sim("--ttft", 0, "--gap", "10ms", "--slots", 16, "--prefill-rate", 50000)
    done = tokentail("predict", server.url, "--calibration", "kept.jsonl", "-c", 4, "-n", 20, "--json")
    assert done.returncode == 0, done.stderr
    stated = re.search(r"sends (\d+) requests.* at most ([\d,]+) output tokens", done.stderr)
    truth = server.truth(101)
    assert len(truth) <= int(stated[1])
    assert sum(len(line["written_us"]) for line in truth) <= int(stated[2].replace(",", ""))
    assert json.loads(done.stdout)["model"] == json_of(tokentail, "predict", "kept.jsonl", "-n", 20)["model"]


def test_the_sim_serves_a_copy_of_a_server(tokentail, sim, measured):
    server = sim("--like", measured(1), "--like", measured(6, slots=3))
    tokentail.run(server.url, "-c", 5, "-n", 5, "--prompt-tokens", 500, "--max-tokens", 30, "--warmup", 0)
    truth = sorted(server.truth(5), key=lambda line: line["queue_us"])
    assert truth[-1]["queue_us"] > 200_000
    assert min(line["prefill_us"] for line in truth) > 50_000


def test_the_report_draws_steps_and_a_predicted_curve(tokentail, tmp_path, report, visit):
    loads, lines = (1, 3, 6, 12), []
    for protocol, streams in enumerate(loads):
        lines += [
            line | {"protocol": protocol, "id": len(lines) + line["id"]}
            for line in closed_loop(streams, 20 * streams)
        ]
    steps = [{"sweep": "streams", "sweep_value": n, "streams": n, "step_is_whole": True} for n in loads]
    path = report(write_run(tmp_path / "sweep.jsonl", lines, steps))
    page, run = visit(path), data_of(path)["runs"][0]
    measured, predicted = run["sweep"]["curve"]["steps"][-1], run["sweep"]["predicted"]["curve"]["steps"][-1]
    assert predicted["tpot_ms"]["p50"] == pytest.approx(measured["tpot_ms"]["p50"], rel=0.05)
    expect(page.locator("#sweep")).to_contain_text("The dashed line is predicted from the steps up to 3")
    lanes = {lane["name"]: lane["steps"][1::2] for lane in run["groups"][2]["steps"]}
    assert max(lanes["Streams in the step"]) == 6
    assert run["groups"][0]["steps"] == []


def test_answers_of_several_fixed_lengths_raise_no_warning(tokentail, light):
    predicted = json_of(tokentail, "predict", *light, "-n", 30, "--max-tokens", "4-16", "--fixed-length")
    assert not [warning for warning in predicted["warnings"] if "fixed length" in warning["message"]]
