"""`tokentail why`, and the evidence that is gathered for it."""

import json
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from mocks import finish, reply, stream, token

# On a busy machine these are true findings, whatever was planted.
NOISE = {"client-overload", "cpu-contention", "cpu-quota"}
QUICK = ["--ttft", "10ms", "--gap", "1ms"]
COLD = ["--warmup", 0]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="NVML is loaded only on Linux")


def why(tokentail, *arguments, code=0, **options):
    done = tokentail("why", *arguments, "--json", **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def causes(result):
    return [cause["id"] for cause in result["causes"] if cause["id"] not in NOISE]


def cause(result, name):
    (found,) = [cause for cause in result["causes"] if cause["id"] == name]
    return found


def paced(count, gap_s):
    return [step for _ in range(count) for step in (gap_s, token())]


def models(owner, **more):
    return {"/v1/models": reply(200, {"data": [{"id": "m", "owned_by": owner, **more}]})}


def page(values):
    return reply(200, "".join(f"{name} {value}\n" for name, value in values.items()), "text/plain")


def scrapes(server):
    return [seen for seen in server.seen if seen.path == "/metrics"]


def borne_out(run):
    """A busy machine can hold up even the sim. The cause is then true, and the run's records show it."""
    lost_us = 1000 * (max(run.gaps_ms) - min(run.gaps_ms))

    def rose_as_much(key):
        values = [line[key] for line in run.lines("sample") if key in line]
        return run.summary["stalls"] and values and values[-1] - values[0] >= lost_us / 2

    signs = {
        "client-overload": not run.summary["timing"]["trusted"],
        "cpu-quota": rose_as_much("throttled_us"),
        "cpu-contention": rose_as_much("server_wait_us") or rose_as_much("steal_us"),
    }
    return {name for name, is_true in signs.items() if is_true}


def test_a_healthy_run_has_no_cause_and_its_time_adds_up(tokentail, sim):
    run = tokentail.run(sim("--ttft", "60ms", "--gap", "40ms").url, "-n", 2, "--max-tokens", 12, *COLD)
    result = why(tokentail, run.path)
    assert {cause["id"] for cause in result["causes"]} <= borne_out(run)
    split = result["time_ms"]
    assert split.pop("total") == pytest.approx(sum(split.values()), abs=0.1)
    assert split["decode"] == pytest.approx(sum(run.gaps_ms) - split["stalls"], abs=0.1)


@pytest.mark.parametrize(
    ("fault", "requests", "expected"),
    [
        ("stall=500ms,at=25", 1, "unexplained"),
        ("stall=300ms,at=25", 3, "shape-change"),
        ("stall=300ms,each=10", 1, "periodic-pause"),
        ("buffer=100ms", 2, "buffering"),
        ("think=40", 1, "hidden-reasoning"),
        ("429,every=2", 4, "rate-limit"),
    ],
)
def test_the_sims_faults_are_named(tokentail, sim, fault, requests, expected):
    server = sim("--ttft", "20ms", "--gap", "6ms", "--fault", fault)
    run = tokentail.run(server.url, "-n", requests, "--max-errors", 2, "--no-watch", *COLD)
    assert causes(why(tokentail, run.path))[0] == expected


def test_run_ends_with_the_top_cause_and_why_tells_it_in_80_columns(tokentail, sim):
    server = sim("--ttft", "20ms", "--gap", "10ms", "--fault", "think=20", "--fault", "stall=300ms,at=25")
    summary = tokentail("run", server.url, "-n", 1, "--max-tokens", 30, *COLD, "-o", "run.jsonl").stdout
    top = why(tokentail, "run.jsonl")["causes"][0]["id"]
    assert summary.splitlines()[-2].split()[:2] == ["cause", top]
    text = tokentail("why", "run.jsonl").stdout
    assert "hidden-reasoning" in text
    assert "at token 25 of request 0" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_budget_is_read_from_words_or_a_file(tokentail, sim, tmp_path):
    run = tokentail.once(sim("--ttft", "10ms", "--gap", "20ms").url, "--max-tokens", 40, "--no-watch")
    (tmp_path / "budget.txt").write_text("# from Windows\r\nttlt.p50 < 200 ms\r\n", encoding="utf-16")
    result = why(tokentail, run.path, "--budget", "budget.txt")
    assert causes(result)[0] == "long-answer"
    assert result == why(tokentail, run.path, "--budget", "ttlt.p50<0.2s")
    assert tokentail("why", run.path, "--budget", "ttlt<1s").returncode == 2


def test_the_experiments_state_their_budget_keep_to_it_and_are_stored(tokentail, sim):
    server = sim(*QUICK)
    done = tokentail("why", server.url, "--json", "-o", "why.jsonl")
    assert done.returncode == 0, done.stderr
    stated = re.match(
        r"the experiments send (\S+) requests: about (\S+) .* at most (\S+) output", done.stderr
    )
    requests, prompt_tokens, output_tokens = (int(count.replace(",", "")) for count in stated.groups())
    truth = server.truth(requests)
    assert len(truth) == requests
    assert sum(line["output_tokens"] for line in truth) <= output_tokens
    assert 0.5 <= sum(line["prompt_tokens"] for line in truth) / prompt_tokens <= 1.2

    live = json.loads(done.stdout)
    assert len(live["experiments"]) == 7
    stored = why(tokentail, "why.jsonl")
    assert stored == live
    groups = json.loads(tokentail("show", "why.jsonl", "--json").stdout)["groups"]
    assert len(groups) == 7
    assert sum(group["requests"]["ok"] for group in groups) == live["requests"]["ok"]


def test_the_budget_is_stated_before_anything_is_generated(tokentail, mock, tmp_path):
    log, said = tmp_path / "stderr", []
    server = mock(post=lambda _: said.append(log.read_text()) or reply(500, "down"))
    with log.open("w") as stderr:
        assert tokentail("why", server.url, stderr=stderr).returncode == 3
    assert "output tokens" in said[0]
    assert len(server.posts) <= 6


def test_the_experiments_send_ollama_no_load_option(tokentail, mock):
    line = b'{"message":{"content":"word "},"done":false}\n'
    listed = reply(200, {"models": [{"name": "m:latest"}]})
    server = mock(
        post=stream(line, line, b'{"done":true,"done_reason":"length","eval_count":2}\n'),
        gets={"/api/version": reply(200, {"version": "0.12.0"}), "/api/tags": listed, "/api/ps": listed},
    )
    assert len(why(tokentail, server.url)["experiments"]) == 7
    for seen in server.posts:
        assert seen.path == "/api/chat"
        assert set(seen.body) == {"model", "stream", "options", "messages"}
        assert set(seen.body["options"]) == {"num_predict", "temperature"}


def test_a_baseline_that_cannot_fit_is_refused_before_tokens_are_spent(tokentail, mock):
    server = mock()
    run = tokentail.once(server.url)
    assert tokentail("why", server.url, "--baseline", run.path).returncode == 4
    assert len(server.posts) == 1


def test_an_unreachable_server_is_exit_code_3(tokentail, closed_port):
    assert why(tokentail, f"http://127.0.0.1:{closed_port}", code=3)["time_ms"] is None


def test_the_servers_process_is_found_from_its_socket(tokentail, sim):
    server = sim("--ttft", "600ms", "--gap", "1ms")
    run = tokentail.once(server.url)
    assert why(tokentail, run.path)["watched"]["pid"] == server.process.pid


def test_the_servers_child_that_holds_the_model_is_watched(tokentail, mock):
    # Larger than this process, which is the one that listens.
    size = 400_000_000 + resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    holder = f"import sys; weights = b'w' * {size}; print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        run = tokentail.once(mock(post=stream(*paced(12, 0.05), finish())).url)
    assert why(tokentail, run.path)["watched"]["pid"] == child.pid
    assert run.lines("sample")[-1]["server_resident_bytes"] > 400e6


class Vllm:
    """Answers only once it has been scraped, so that every rise of a counter is seen."""

    def __init__(self, mock, steps):
        self.scraped = threading.Event()
        self.values = dict.fromkeys(["num_preemptions_total", "num_requests_waiting"], 0)
        for histogram in ["request_queue_time_seconds", "time_to_first_token_seconds"]:
            self.values |= {f"{histogram}_sum": 0, f"{histogram}_count": 0}
        gets = models("vllm") | {"/metrics": lambda _: [*self.page(), self.scraped.set]}
        self.url = mock(
            post=stream(lambda: self.scraped.wait(20), 0.1, *steps(self), finish()), gets=gets
        ).url

    def page(self):
        return page({f'vllm:{name}{{model_name="m"}}': value for name, value in self.values.items()})

    def set(self, **values):
        return lambda: self.values.update(values)


def test_a_stall_while_vllm_preempts_is_preemption(tokentail, mock):
    def steps(vllm):
        preempt = vllm.set(num_preemptions_total=1, kv_cache_usage_perc=0.99)
        return [*paced(15, 0.01), preempt, 1.2, *paced(15, 0.01)]

    result = why(tokentail, tokentail.once(Vllm(mock, steps).url).path)
    assert result["stalls"][0]["cause"] == "preemption"
    assert "--gpu-memory-utilization" in cause(result, "preemption")["lever"]


def test_vllms_queue_and_its_own_means_stand_beside_ours(tokentail, mock):
    def steps(vllm):
        count = vllm.set(
            request_queue_time_seconds_sum=0.8,
            request_queue_time_seconds_count=1,
            time_to_first_token_seconds_sum=0.85,
            time_to_first_token_seconds_count=1,
        )
        return [0.8, count, *paced(10, 0.02)]

    run = tokentail.once(Vllm(mock, steps).url)
    result = why(tokentail, run.path)
    assert "--max-num-seqs" in cause(result, "queueing")["lever"]
    assert result["time_ms"]["queue"] == pytest.approx(800)
    assert result["means"]["ttft_ms"] == pytest.approx(
        {"server": 850, "here": run.summary["ttft_ms"]["mean"]}
    )


def test_llama_server_is_scraped_only_once_it_answers_and_cannot_delay_the_exit(tokentail, mock):
    asked, answered, early = threading.Event(), threading.Event(), []
    server = mock(
        post=stream(
            0.8,
            lambda: early.extend(scrapes(server)),
            token(),
            lambda: asked.wait(20),
            token(),
            finish(),
        ),
        gets=models("llamacpp") | {"/metrics": [asked.set, lambda: server.closing.wait(25), answered.set]},
    )
    tokentail.once(server.url)
    assert not answered.is_set()
    assert asked.is_set()
    assert early == []


@pytest.mark.parametrize("elsewhere", [False, True])
def test_the_key_goes_to_the_metrics_page_only_on_the_server_itself(tokentail, mock, elsewhere):
    asked = threading.Event()
    gets = {"/metrics": [*page({"vllm:num_requests_running": 1}), asked.set]}
    server = mock(post=stream(token(), lambda: asked.wait(20), token(), finish()), gets=gets)
    metrics = mock(gets=gets) if elsewhere else server
    options = ["--metrics", f"{metrics.url}/metrics", "-H", "X-Tenant: blue"]
    tokentail.once(server.url, *options, env={"TOKENTAIL_API_KEY": "made-up-key"})
    sent = {(seen.headers["Authorization"], seen.headers["X-Tenant"]) for seen in scrapes(metrics)}
    assert sent == {(None, None) if elsewhere else ("Bearer made-up-key", "blue")}


def gpu_server(mock, post=None):
    return mock(
        post=post or stream(*paced(16, 0.04), finish()), gets=models("llamacpp", meta={"size": 8 * 10**9})
    )


@linux_only
@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"SERVER_MB": 9000, "OTHERS_PERCENT": 1}, []),
        ({"SERVER_MB": 9000, "OTHERS_PERCENT": 60}, ["gpu-contention"]),
        ({"SERVER_MB": 3000}, ["cpu-fallback"]),
    ],
)
def test_nvml_shows_neighbours_and_a_model_that_did_not_fit(tokentail, mock, nvml, state, expected):
    result = why(tokentail, tokentail.once(gpu_server(mock).url, env=nvml(**state)).path)
    assert [name for name in causes(result) if name != "unexplained"] == expected
    assert result["watched"]["gpu"] == "Stand-in GPU"


@linux_only
@pytest.mark.parametrize(("reasons", "is_heat"), [(0x48, True), (0x88, False)], ids=["heat", "power"])
def test_nvml_tells_whether_a_drift_is_heat(tokentail, mock, nvml, reasons, is_heat):
    server = gpu_server(mock, lambda _: stream(*paced(8, 0.01 * len(server.posts)), finish()))
    run = tokentail.run(server.url, "-n", 5, *COLD, env=nvml(SERVER_MB=9000, REASONS=reasons))
    drift = cause(why(tokentail, run.path), "thermal-drift")
    assert drift["confidence"] == ("high" if is_heat else "low")
    assert "88 °C" in drift["evidence"]


@linux_only
def test_a_gpu_that_nothing_computes_on_is_not_the_servers(tokentail, mock, nvml):
    run = tokentail.once(gpu_server(mock).url, env=nvml())
    assert "gpu" not in why(tokentail, run.path)["watched"]
    assert "gpu_total_bytes" in run.lines("sample")[-1]
    assert "gpu_mhz" not in run.lines("sample")[-1]


def test_a_stopped_server_is_named_and_its_settings_are_compared(sim, tokentail):
    server = sim("--ttft", "20ms", "--gap", "20ms")
    run = tokentail.start(server.url, "-n", 2, "--max-tokens", 100, "--warmup", 0)
    server.truth(1)
    time.sleep(0.5)
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(1.5)
    server.process.send_signal(signal.SIGCONT)
    run.finish()
    told = json.loads(tokentail("why", run.path, "--json").stdout)
    blocked = next(cause for cause in told["causes"] if cause["id"] == "server-blocked")
    assert "were stopped" in blocked["evidence"]
    assert told["ledger_ms"]["host"] > 1400
    assert "process" in [each["id"] for each in told["unseen"]]

    paths = []
    for settings in ("slots=1 threads=2", "slots=4 threads=2 kv-type=q8_0"):
        lines = [json.loads(line) for line in run.path.read_text().splitlines()]
        lines = [line | {"settings": settings} if line["kind"] == "watched" else line for line in lines]
        paths.append(run.path.with_name(f"{len(paths)}.jsonl"))
        paths[-1].write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert json.loads(tokentail("compare", *paths, "--json", "--allow-untrusted").stdout)["settings"] == [
        {"name": "slots", "base": "1", "new": "4"},
        {"name": "kv-type", "base": None, "new": "q8_0"},
    ]


def test_a_lever_has_a_value_and_tells_its_harm(sim, tokentail):
    server = sim(
        "--ttft", 0, "--gap", "10ms", "--gap-per-stream", "8ms", "--slots", 2, "--prefill-rate", 5000
    )
    run = tokentail.run(server.url, "-c", 6, "-n", 18, "--max-tokens", "15-30")
    causes = json.loads(tokentail("why", run.path, "--json").stdout)["causes"]
    queueing = next(cause for cause in causes if cause["id"] == "queueing")
    assert queueing["change"] == {"setting": "slots", "from": 2, "to": 6}
    assert "raise sim's --slots from 2 to 6" in queueing["lever"]
    if gain := queueing["gain"]:  # a busy machine can leave too ragged a run for a model
        assert gain["ttft"] < -0.5 < 0.5 < gain["tpot"]


def test_the_experiments_take_a_gateway_and_each_field_away(sim, tokentail):
    slow, quick = sim("--ttft", "500ms", "--gap", "1ms"), sim("--ttft", "10ms", "--gap", "1ms")
    extra = '{"top_k": 5, "options": {"mirostat": 2}}'
    told = json.loads(tokentail("why", slow.url, "--behind", quick.url, "--extra", extra, "--json").stdout)
    assert [each["id"] for each in told["experiments"]][-3:] == [
        "without-top_k",
        "without-mirostat",
        "direct",
    ]
    named = [cause["id"] for cause in told["causes"]]
    assert ("slow-gateway" in named, "costly-request" in named) == (True, False)
    lines = [json.loads(line) for line in Path(tokentail.folder, told["file"]).read_text().splitlines()]
    extras = {line["probe"]: line["extra"] for line in lines if line["kind"] == "protocol"}
    assert extras["without-top_k"].get("top_k") is None
    assert extras["without-mirostat"]["top_k"] == 5
