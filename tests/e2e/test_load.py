"""Open loops, workloads, sessions and several targets, as the server sees them."""

import itertools
import json
import resource
import signal
import statistics
from pathlib import Path

import mocks
import pytest
from client import wait_for

FAST = ("--ttft", "2ms", "--gap", "1ms")
NAMED = ("--api", "openai", "--model", "m")


def measured(run):
    return sorted(
        (request for request in run.requests if not request.get("warmup")), key=lambda r: r["index"]
    )


def offsets_us(requests):
    return [request["due_us"] - requests[0]["due_us"] for request in requests]


def contents(seen):
    return [message["content"] for message in seen.body["messages"]]


@pytest.mark.parametrize("threads", [1, 3])
def test_an_open_loop_keeps_its_schedule_while_the_server_is_slow(tokentail, sim, threads):
    server = sim("--ttft", "1s", "--gap", "1ms")
    load = ("--rate", "100", "--arrivals", "constant", "-n", 30, "--threads", threads)
    run = tokentail.run(server.url, *load, "--max-tokens", 3, "--warmup", 0)
    requests = measured(run)
    assert offsets_us(requests) == [10000 * number for number in range(30)]
    truth = server.truth(30)
    assert max(line["received_us"] for line in truth) < min(line["written_us"][0] for line in truth)
    assert statistics.median(run.stamp_errors_us(server)) <= 100
    assert len({request["stream"] for request in requests}) == 30


def test_the_wait_under_a_cap_counts_and_the_backlog_is_unsent(tokentail, sim):
    load = ("--rate", "6000/m", "--arrivals", "constant", "--duration", "600ms", "-c", 1)
    run = tokentail.run(sim("--ttft", "100ms", "--gap", "1ms").url, *load, "--max-tokens", 2)
    counts, open_loop = run.summary["requests"], run.summary["open_loop"]
    assert counts["ok"] + counts["unsent"] == 60
    assert counts["unsent"] >= 54
    assert "backlog" in run.warnings
    assert run.summary["ttft_ms"]["max"] >= 180
    waited = open_loop["held_ms"]["mean"] + open_loop["ttft_from_send_ms"]["mean"]
    assert waited <= run.summary["ttft_ms"]["mean"] + 0.001
    assert "queueing" in tokentail("why", run.path).stdout


def test_a_seed_and_a_salt_repeat_a_run_on_any_number_of_threads(tokentail, sim):
    url = sim(*FAST).url
    load = (
        "--rate",
        "200-600",
        "--burstiness",
        0.5,
        "-n",
        40,
        "--prompt-tokens",
        "exp:40",
        "--max-tokens",
        "1-9",
    )

    def asked(*more):
        requests = measured(tokentail.run(url, *load, "--keep-text", "--salt", "same", *more))
        return offsets_us(requests), [(request["prompt"], request["output_tokens"]) for request in requests]

    first, other_seed = asked(), asked("--seed", 1)
    assert asked("--threads", 4) == first
    assert first[0] != other_seed[0]
    assert first[1] != other_seed[1]
    assert len({tokens for _, tokens in first[1]}) > 4


def test_a_frozen_client_blames_itself(tokentail, sim):
    run = tokentail.start(sim(*FAST).url, "--rate", 100, "-n", 100, "--max-tokens", 5)
    wait_for(lambda: len(run.requests) > 3)
    run.freeze(0.6)
    assert run.finish().summary["timing"]["trusted"] is False
    causes = json.loads(tokentail("why", run.path, "--json").stdout)["causes"]
    assert [cause["id"] for cause in causes] == ["client-overload"]


def test_running_out_of_files_is_the_clients_error(tokentail, sim):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    url = sim("--ttft", "500ms", "--gap", "1ms").url
    run = tokentail.run(url, "--rate", 500, "-n", 100, "--max-tokens", 2, preexec_fn=few_files, code=3)
    assert set(run.errors) == {"client"}
    assert "ulimit -n" in run.summary["errors"][0]["next_step"]
    assert "ran out of files" in run.summary["timing"]["doubt"]


@pytest.mark.parametrize("load", [("-c", 6), ("--rate", 50, "-c", 6), ("-c", 6, "--turns", 3)])
def test_ctrl_c_stops_every_thread(tokentail, sim, load):
    server = sim("--ttft", "1ms", "--gap", "50ms")
    run = tokentail.start(server.url, *load, "--threads", 3, "--duration", "1m", "--max-tokens", 4)
    wait_for(lambda: len(run.requests) > 8)
    run.process.send_signal(signal.SIGINT)
    assert "interrupted" in run.finish().warnings
    assert run.summary["requests"]["failed"] == 0


def test_prompts_hit_their_length_by_the_servers_own_count(tokentail, mock):
    def count(seen):
        """A template of 35 tokens, and a tokenizer that splits long words."""
        words = " ".join(contents(seen)).replace(".", " .").replace(",", " ,").split()
        return mocks.answer(
            prompt_tokens=35 + sum(1 + (len(word) > 7) for word in words), completion_tokens=3
        )

    load = ("--prompt-tokens", "600-2000", "--prefix-tokens", 300, "-n", 30)
    run = tokentail.run(mock(count).url, *NAMED, *load)
    errors = [abs(request["prompt_tokens"] / request["asked_prompt_tokens"] - 1) for request in measured(run)]
    assert statistics.median(errors) < 0.01
    assert run.summary["prompt_length_error"]["p50"] == pytest.approx(statistics.median(errors))
    assert json.loads(tokentail("show", run.path, "--json").stdout) == run.summary

    server = mock(count)
    blind = tokentail.run(server.url, *NAMED, *load, "--warmup", 0)
    assert len(server.posts) == 30
    assert blind.summary["prompt_length_error"]["p50"] > 0.04
    assert "prompt-length" in tokentail.run(server.url, *NAMED, "--prompt-tokens", 40, "-n", 2).warnings


def test_a_share_is_cancelled_in_mid_stream(tokentail, sim):
    server = sim("--ttft", "1ms", "--gap", "20ms")
    run = tokentail.run(
        server.url,
        "-n",
        30,
        "-c",
        30,
        "--max-tokens",
        40,
        "--cancel",
        "50%",
        "--cancel-after",
        2,
        "--warmup",
        0,
    )
    counts = run.summary["requests"]
    assert 5 < counts["cancelled"] < 25
    assert counts["ok"] == run.summary["ttlt_ms"]["n"] == 30 - counts["cancelled"]
    assert sum(line["outcome"] != "ok" for line in server.truth(30)) == counts["cancelled"]


def test_a_mix_is_reported_for_each_model(tokentail, mock):
    server = mock()
    run = tokentail.run(
        server.url, "--api", "openai", "--mix", "org/base=75%, lora=25%", "-n", 80, "-c", 4, "--warmup", 0
    )
    asked = [seen.body["model"] for seen in server.posts]
    groups = {group["protocol"]["model"]: group["requests"] for group in run.summary["groups"]}
    assert {model: counts["ok"] for model, counts in groups.items()} == {
        m: asked.count(m) for m in set(asked)
    }
    assert 45 < groups["org/base"]["ok"] < 75
    assert groups["lora"]["unsent"] == 0
    assert "Side by side" in tokentail("show", run.path).stdout


def test_a_stored_scenario_runs_an_agent_whose_transcript_grows(tokentail, mock):
    thought = mocks.event({"choices": [{"delta": {"reasoning": "private"}}]})
    server = mock(mocks.stream(thought, mocks.token("I will "), mocks.token("look."), mocks.finish()))
    scenario = Path(__file__).parents[1] / "samples" / "scenario-v1.txt"
    run = tokentail.run(server.url, *NAMED, "--scenario", scenario, "--warmup", 0, "-n", 3)
    sessions = {}
    for seen in server.posts:
        sessions.setdefault(seen.headers["X-Session-Id"], []).append(seen)
    assert len(sessions) == 3
    for calls in sessions.values():
        assert [len(seen.body["messages"]) for seen in calls] == [2, 2, 4, 6, 8, 8, 10, 12]
        assert [seen.body["max_tokens"] for seen in calls] == [3, 3, 3, 5] * 2
        whole = contents(calls[-1])
        assert whole[2] == "I will look.\n\nI will look."
        assert whole[3].count("Result:") == 2
        assert all(contents(seen)[:-1] == whole[: len(contents(seen)) - 1] for seen in calls)
        assert contents(calls[0]) != contents(calls[1])
        assert calls[0].body["stop"] == ["\nResult:"]
    assert len({contents(seen)[0] for seen in server.posts}) == 1
    assert run.summary["sessions"]["time_to_publish_ms"]["n"] == 6
    assert run.summary["requests"] == {"ok": 24, "failed": 0, "cancelled": 0, "unsent": 0}
    assert "I will" not in run.path.read_text()


def test_time_to_publish_holds_the_steps_and_tools_but_not_the_thinking(tokentail, sim):
    load = ("--steps", 3, "--tool-time", "150ms", "--step-tokens", 2, "--turns", 2, "--think-time", "300ms")
    server = sim("--ttft", "20ms", "--gap", "1ms")
    run = tokentail.run(server.url, *load, "-n", 1, "--max-tokens", 3, "--warmup", 0)
    truth, sessions = server.truth(6), run.summary["sessions"]
    true_ms = [(truth[at + 2]["written_us"][0] - truth[at]["received_us"]) / 1000 for at in (0, 3)]
    assert min(true_ms) >= 360
    assert truth[3]["received_us"] - truth[2]["written_us"][-1] >= 300000
    assert 0 <= sessions["time_to_publish_ms"]["mean"] - statistics.mean(true_ms) < 100
    parts = sum(part["model_ms"] + part["tools_ms"] for part in sessions["before_the_answer"])
    assert parts + sessions["answer_ms"] == pytest.approx(sessions["time_to_publish_ms"]["mean"])
    assert "agent-steps" in tokentail("why", run.path).stdout


def test_a_failed_step_ends_its_session_unpublished(tokentail, mock):
    server = mock(
        lambda seen: mocks.reply(500, {"error": "no"}) if len(contents(seen)) > 1 else mocks.answer()
    )
    run = tokentail.run(server.url, *NAMED, "--steps", 3, "-n", 2, "--warmup", 0, code=3)
    assert len(server.posts) == 4
    assert (run.summary["sessions"]["unpublished_turns"], run.summary["sessions"]["time_to_publish_ms"]) == (
        2,
        None,
    )


@pytest.mark.parametrize("name", ["chat", "completion", "review", "drafting", "agent"])
def test_each_shipped_scenario_runs_the_same_once_saved(tokentail, mock, tmp_path, name):
    (tmp_path / "mine.txt").write_text(tokentail("scenario", name).stdout)
    quick = {"chat": ("--think-time", "0"), "agent": ("--tool-time", "0")}.get(name, ())
    servers = mock(), mock()
    for server, scenario in zip(servers, (name, "mine.txt"), strict=True):
        tokentail.run(
            server.url, *NAMED, "--scenario", scenario, "-n", 2, "--salt", "s", "--warmup", 0, *quick
        )
    first, second = (sorted(seen.raw_body for seen in server.posts) for server in servers)
    assert first == second
    assert len(first) >= 2


def test_a_trace_is_replayed_with_its_times_lengths_and_prefixes(tokentail, sim, tmp_path):
    rows = [(0, 600, 4, [1, 2]), (500, 700, 2, [1, 3]), (2000, 520, 6, [4, 5])]
    keys = ("timestamp", "input_length", "output_length", "hash_ids")
    (tmp_path / "load").mkdir()
    (tmp_path / "load/t.jsonl").write_text(
        "".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in rows)
    )
    (tmp_path / "load/s.txt").write_text("trace = t.jsonl\ntrace-speed = 10x\n")
    run = tokentail.run(sim(*FAST).url, "--scenario", "load/s.txt", "--keep-text")
    requests = measured(run)
    assert offsets_us(requests) == [0, 50000, 200000]
    assert [request["output_tokens"] for request in requests] == [4, 2, 6]
    assert [request["prompt_tokens"] for request in requests] == pytest.approx([600, 700, 520], rel=0.02)
    first, second, third = (request["prompt"] for request in requests)
    assert first[:2000] == second[:2000]
    assert first[-40:] != second[-40:]
    assert first[:12] != third[:12]


def test_sharegpt_gives_the_prompts_the_lengths_and_the_later_turns(tokentail, mock, tmp_path):
    said = ["Why do tides come twice a day?", "x" * 40, "And on the moon?", "x" * 80]
    turns = [{"from": who, "value": text} for who, text in zip(itertools.cycle(["human", "gpt"]), said)]
    (tmp_path / "s.json").write_text(json.dumps([{"id": "a", "conversations": turns}], indent=1))
    server = mock()
    tokentail.run(server.url, *NAMED, "--prompts", "s.json", "--turns", 5, "--warmup", 0)
    asked = [(contents(seen)[-1], seen.body["max_tokens"]) for seen in server.posts]
    assert asked == [(said[0], 10), (said[2], 20)]


def test_several_targets_take_turns_on_the_same_prompts(tokentail, mock):
    order = []

    def server(name):
        return mock(lambda seen: order.append(name) or mocks.answer(prompt_tokens=100, completion_tokens=3))

    first, second = server("a"), server("b")
    run = tokentail.run(
        first.url, second.url, *NAMED, "-n", 4, "--warmup", 0, "--price", "1/10", "--price", "2/0"
    )
    assert "".join(order) == "abbaabba"
    for one, other in zip(first.posts, second.posts, strict=True):
        salts, texts = zip(
            *(seen.body["messages"][-1]["content"].split(".", 1) for seen in (one, other)), strict=True
        )
        assert salts[0] != salts[1]
        assert texts[0] == texts[1]
    assert {seen.connection for seen in first.posts} == {first.posts[0].connection}
    costs = [group["cost"]["per_request"]["mean"] for group in run.summary["groups"]]
    assert costs == pytest.approx([130e-6, 200e-6])
    assert run.stderr.count("at most 240 output tokens") == 2
    assert "cost of a request" in tokentail("show", run.path).stdout


def test_a_dead_target_does_not_stop_the_others(tokentail, mock, closed_port):
    run = tokentail.run(f"http://127.0.0.1:{closed_port}", mock().url, *NAMED, "-n", 12, code=3)
    dead, alive = (group["requests"] for group in run.summary["groups"])
    assert (dead["ok"], dead["failed"] + dead["unsent"], alive["ok"]) == (0, 12, 12)


@pytest.mark.parametrize("load", [(), ("-c", 6, "--threads", 2), ("--rate", 500)])
def test_a_refused_parameter_is_adapted_once_said_and_recorded(tokentail, mock, load):
    def picky(seen):
        for name in ("max_tokens", "temperature"):
            if name in seen.body:
                return mocks.reply(
                    400, {"error": {"message": f"Unsupported parameter: '{name}'", "param": name}}
                )
        return mocks.answer()

    server = mock(picky)
    run = tokentail.run(server.url, *NAMED, "-n", 6, "--warmup", 0, "--max-tokens", "3-9", *load)
    assert run.summary["requests"] == {"ok": 6, "failed": 0, "cancelled": 0, "unsent": 0}
    assert run.stderr.count("refused a parameter") == 2
    assert sum("temperature" not in seen.body for seen in server.posts) == 6
    protocol = json.loads(tokentail("show", run.path, "--json").stdout)["protocol"]
    assert protocol == run.summary["protocol"]
    assert len(protocol["adapted"]) == 2
    assert "temperature" not in protocol


def test_an_awaited_answer_has_only_its_last_token(tokentail, sim):
    summary = tokentail.run(sim(*FAST).url, "--no-stream", "-n", 2, "--max-tokens", 20).summary
    assert summary["ttlt_ms"]["min"] >= 21
    assert [summary[key] for key in ("ttft_ms", "first_visible_ms", "gap_ms", "tpot_ms")] == [None] * 4
    assert summary["tokens"]["output"] == 40


def test_a_run_too_large_to_keep_is_summarised_from_its_file(tokentail, sim):
    url = sim("--ttft", "0", "--gap", "0").url
    run = tokentail.run(url, "-n", 24, "-c", 2, "--max-tokens", 50000, "--warmup", 0)
    assert run.summary["timing"]["chunks"] == run.summary["tokens"]["output"] == 1200000
    assert json.loads(tokentail("show", run.path, "--json").stdout) == run.summary
    assert "cause" not in tokentail("show", run.path).stdout.split()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--rate 0", "--rate cannot be '0'"),
        ("--rate 5/fortnight", "--rate cannot be"),
        ("--arrivals constant", "does nothing without --rate"),
        ("--rate 5 --arrivals constant --burstiness 2", "does nothing without --arrivals bursty"),
        ("--think-time 1s", "does nothing without --turns"),
        ("--turns 2 --think-time 5", "with its unit"),
        ("--max-tokens 9-3", "--max-tokens cannot be '9-3'"),
        ("--max-tokens 3-9 --extra max_tokens=4", "sets one for each request"),
        ("--cancel 10", "such as 10%"),
        ("--mix a=1,a=2", "names a twice"),
        ("--mix a,b --model c", "another choice of model"),
        ("--price 0,15", "IN/OUT"),
        ("--session-header X:1", "no header's name"),
        ("--scenario chta", "did you mean chat?"),
        ("--scenario bad.txt", "bad.txt line 2: a scenario has no setting 'output'"),
        ("--scenario twice.txt", "line 2: streams is also set on line 1"),
        ("--rounds 3", "without a second target"),
        ("--model-threads 2", "model"),
    ],
)
def test_a_bad_load_is_refused_before_anything_is_sent(tokentail, mock, tmp_path, options, words):
    (tmp_path / "bad.txt").write_text("rate = 2\noutput = x\n")
    (tmp_path / "twice.txt").write_text("streams = 2\n-c 3\n")
    server = mock()
    assert words in tokentail.run(server.url, *options.split(), code=2).stderr
    assert not server.seen
