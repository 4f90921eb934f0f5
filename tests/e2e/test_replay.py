"""`--replay`, `--bodies`, and traces that are read as a stream."""

import gzip
import json
import stat

import mocks
import pytest

FAST = ("--ttft", "2ms", "--gap", "0ms")
CACHING = (*FAST, "--prefix-cache", 1_000_000)
AGENT = ("--turns", 2, "--steps", 3, "--fan-out", 2, "--think-time", "60ms", "--tool-time", "10ms")
SIZES = ("--prefix-tokens", 600, "--prompt-tokens", 200, "--max-tokens", 30, "--fixed-length")


def measured(lines):
    calls = (line for line in lines if not line.get("warmup"))
    return sorted(calls, key=lambda call: (call["session"], call["step"], call.get("branch", 0)))


def shape(calls):
    return [
        (call["session"], call["turn"], call["step"], call.get("publishes"), call["output_tokens"])
        for call in calls
    ]


def total(calls, key):
    return sum(call[key] for call in calls)


def weka(*calls):
    return json.dumps({"id": "s", "block_size": 64, "hash_id_scope": "local", "requests": calls})


def call(at_s, blocks, stop="tool_use"):
    return {
        "t": at_s,
        "type": "n",
        "in": 64 * len(blocks) + 30,
        "out": 5,
        "hash_ids": blocks,
        "api_time": 1,
        "stop": stop,
    }


SUB_AGENT = {"type": "subagent", "t": 1, "requests": [call(1, [20, 21, 22]), call(3, [20, 21, 22, 23])]}
SESSION = weka(call(0, [1, 2, 3, 4]), SUB_AGENT, call(5, [1, 2, 3, 9, 10], "end_turn"))


def test_a_run_replays_with_its_sessions_lengths_and_cache_hits(tokentail, sim):
    server = sim(*CACHING)
    first = tokentail.run(server.url, *AGENT, *SIZES, "-n", 3)
    again = tokentail.run(server.url, "--replay", first.path)
    old, new = measured(first.requests), measured(again.requests)
    assert shape(new) == shape(old)
    assert [call["prompt_tokens"] for call in new] == pytest.approx(
        [call["prompt_tokens"] for call in old], rel=0.03
    )
    assert total(new, "cached_tokens") == pytest.approx(total(old, "cached_tokens"), rel=0.05)
    for calls in (old, new):
        answer, question = (
            call
            for call in calls
            if call["session"] == 0 and (call["step"], call.get("branch", 0)) in ((2, 0), (3, 0))
        )
        assert question["due_us"] - answer["end_us"] >= 60_000

    # As release 0.1.0 wrote it, and with its keys in another order.
    lines = [json.loads(line) for line in first.path.read_text().splitlines()]
    older = "".join(
        json.dumps({k: v for k, v in reversed(line.items()) if not k.startswith("shared_")}) + "\n"
        for line in lines
    )
    (tokentail.folder / "old.jsonl").write_text(older)
    guessed = tokentail.run(server.url, "--replay", "old.jsonl", "--trace-speed", 10)
    assert "but not from which call" in guessed.stderr
    assert total(measured(guessed.requests), "cached_tokens") == pytest.approx(
        total(old, "cached_tokens"), rel=0.1
    )


def test_the_proxy_records_enough_to_join_turns_that_carry_no_session(tokentail, sim, proxy):
    server = sim(*CACHING)
    front = proxy(server.url)
    tokentail.run(front.url, "--api", "openai", "--model", "m", "--warmup", 0, "--turns", 3, *SIZES, "-n", 2)
    front.stop()
    again = tokentail.run(server.url, "--replay", front.path)
    assert "6 calls in 2 sessions" in again.stderr
    for key in ("prompt_tokens", "cached_tokens"):
        assert total(measured(again.requests), key) == pytest.approx(
            total(front.lines("request"), key), rel=0.05
        )


def test_kept_bodies_are_private_hold_no_key_and_are_sent_again(tokentail, sim, proxy):
    server, path = sim(*FAST), tokentail.folder / "bodies.jsonl"
    path.write_text("old")
    refused = tokentail("proxy", "--upstream", server.url, "--port", 0, "--bodies", path)
    assert (refused.returncode, path.read_text()) == (2, "old")
    front = proxy(f"{server.url}#key-env=UP", "--bodies", path, "--force", env={"UP": "sk-of-the-proxy"})
    texts = ["What is a tail?", "Is sk-of-the-proxy a key?"]
    for text in texts:
        fields = {"messages": [{"role": "user", "content": text}], "api_key": "sk-in-body", "max_tokens": 7}
        front.post(fields, {"Authorization": "Bearer sk-in-header"}).read()
    front.stop()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "sk-" not in path.read_text()
    assert "tail?" not in front.text()
    for option in ("--prompts", "--replay"):
        again = tokentail.run(server.url, option, path, "--keep-text", "--warmup", 0)
        assert sorted(call["prompt"] for call in again.requests) == ["Is [hidden] a key?", texts[0]]
    assert [call["output_tokens"] for call in again.requests] == [7, 7]


def test_kept_bodies_are_replayed_with_their_tools(tokentail, mock, proxy):
    server = mock(mocks.answer(3, prompt_tokens=50, completion_tokens=3))
    tools = [{"type": "function", "function": {"name": "run", "parameters": {"type": "object"}}}]
    front = proxy(server.url, "--bodies", "bodies.jsonl")
    front.post({"tools": tools}).read()
    front.post().read()
    front.stop()
    tokentail.run(
        server.url, "--api", "openai", "--model", "m", "--warmup", 0, "--replay", "bodies.jsonl", "-c", 1
    )
    assert [seen.body.get("tools") for seen in server.posts] == [tools, None] * 2


def test_the_proxys_own_spans_replay(tokentail, sim, proxy, mock):
    server, collector = sim(*FAST), mock(mocks.reply(200, {}))
    front = proxy(server.url, "--otlp", collector.url)
    for words, cap in ((100, 5), (300, 9)):
        fields = {"messages": [{"role": "user", "content": "word " * words}], "max_tokens": cap}
        trace = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
        front.post(fields | {"stream_options": {"include_usage": True}}, trace).read()
    front.stop()
    (tokentail.folder / "spans.jsonl").write_text(
        "\n".join(json.dumps(seen.body) for seen in collector.posts)
    )
    again = measured(tokentail.run(server.url, "--replay", "spans.jsonl").requests)
    assert [(call["session"], call["step"], call["output_tokens"]) for call in again] == [
        (0, 0, 5),
        (0, 1, 9),
    ]
    assert total(again, "prompt_tokens") == pytest.approx(
        total(front.lines("request"), "prompt_tokens"), abs=4
    )


@pytest.mark.parametrize(
    ("option", "form"), [("--replay", "folder"), ("--trace", "lines.gz"), ("--replay", "list")]
)
def test_weka_sessions_share_what_their_hashes_do_and_nothing_with_each_other(tokentail, sim, option, form):
    path = tokentail.folder / form
    if form == "folder":
        path.mkdir()
        for name in ("a.json", "b.json"):
            (path / name).write_text(SESSION)
    elif form == "list":
        path.write_text(json.dumps([json.loads(SESSION)] * 2, indent=2), encoding="utf-16")
    else:
        path.write_bytes(gzip.compress(f"{SESSION}\r\n\r\n{SESSION}".encode()))
    run = tokentail.run(sim(*CACHING).url, option, path, "--trace-speed", 100)
    calls = measured(run.requests)
    assert [call["prompt_tokens"] for call in calls] == [286, 222, 286, 350] * 2
    assert [call["cached_tokens"] for call in calls] == [0, 0, 192, 192] * 2
    assert run.summary["sessions"]["time_to_publish_ms"]["n"] == 2


def test_sweep_and_predict_take_a_replay(tokentail, sim):
    (tokentail.folder / "s.json").write_text(SESSION)
    server, replay = (
        sim("--ttft", "2ms", "--gap", "10ms", "--slots", 4),
        ("--replay", "s.json", "--trace-speed", 100),
    )
    swept = tokentail("sweep", server.url, *replay, "--vary", "streams=1,2", "-n", 4, "-o", "sweep.jsonl")
    assert swept.returncode == 0, swept.stderr
    measured_run = tokentail.run(server.url, "-n", 16, "-c", 4, "--prompt-tokens", "100-400")
    predicted = json.loads(tokentail("predict", measured_run.path, *replay, "--json").stdout)
    assert (predicted["requests"]["ok"], predicted["tokens"]["prompt"]) == (4, 1144)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (SESSION[:-30], (), "line 1: the record does not end"),
        ('\n{"timestamp": 0, "input_length": 9, "output_length": 1}', (), "line 2: the record is of no kind"),
        (weka({"in": 5, "out": 5}), (), "time is missing"),
        ('{"resourceSpans": []}', (), "holds no call"),
        (SESSION, ("--turns", 2), "--turns cannot go with a replay"),
    ],
)
def test_what_cannot_be_replayed_is_refused(tokentail, closed_port, text, options, cause):
    (tokentail.folder / "in.json").write_text(text)
    assert (
        cause
        in tokentail.run(f"http://127.0.0.1:{closed_port}", "--replay", "in.json", *options, code=2).stderr
    )


def test_a_long_trace_is_read_only_as_far_as_the_run_needs(tokentail, sim):
    rows = "".join(f"{second},20,2\r\n" for second in range(900_000))
    (tokentail.folder / "long.csv").write_text(
        f"Timestamp,Request tokens,Response tokens\r\n{rows}soon,20,2\r\n"
    )
    url = sim(*FAST).url
    assert (
        tokentail.run(url, "--trace", "long.csv", "--trace-speed", 100, "--duration", "45ms").summary[
            "requests"
        ]["ok"]
        == 5
    )
    assert "line 900002: cannot read the time" in tokentail.run(url, "--trace", "long.csv", code=2).stderr


def test_a_stretch_of_a_run_replays_alone(tokentail, sim):
    server = sim(*FAST)
    load = ("--rate", 10, "--arrivals", "constant", "-n", 9, "--max-tokens", "3-20", "--warmup", 0)
    first = tokentail.run(server.url, *load)
    old = sorted(first.requests, key=lambda call: call["due_us"])
    start, end = (f"+{old[at]['due_us'] // 1000 - 50}ms" for at in (3, 7))
    replay = (server.url, "--replay", first.path)
    stretch = tokentail.run(*replay, "--replay-from", start, "--replay-to", end, "--warmup", 0)
    again = sorted(stretch.requests, key=lambda call: call["due_us"])
    assert [call["output_tokens"] for call in again] == [call["output_tokens"] for call in old[3:7]]
    assert again[-1]["due_us"] - again[0]["due_us"] == pytest.approx(300_000, abs=10)

    (tokentail.folder / "weka.json").write_text(SESSION)
    for words, arguments in {
        "holds no answered call at that time": (*replay, "--replay-from", "+1h"),
        "--replay-to cannot be 'noon'": (*replay, "--replay-to", "noon"),
        "need a replay": (server.url, "--replay-to", "+1s"),
        "need a run file": (server.url, "--replay", "weka.json", "--replay-to", "+1s"),
    }.items():
        done = tokentail("run", *arguments)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_a_period_shares_the_prefixes_that_its_calls_shared_through_earlier_ones(tokentail, sim):
    """Four sessions have one system prompt and a long question each. The period has their second turns."""
    load = (
        "-c",
        4,
        "-n",
        4,
        "--turns",
        2,
        "--think-time",
        "1s",
        "--prefix-tokens",
        400,
        "--prompt-tokens",
        800,
    )
    first = tokentail.run(sim(*CACHING).url, *load, "--max-tokens", 3, "--warmup", 0)
    start_ms = min(call["due_us"] for call in first.requests if call["turn"] == 1) // 1000 - 1
    period = ("--replay", first.path, "--replay-from", f"+{start_ms}ms", "-c", 1, "--warmup", 0)
    again = tokentail.run(sim(*CACHING).url, *period)
    cached = [call["cached_tokens"] for call in again.requests]
    assert cached == pytest.approx([0, 400, 400, 400], abs=100)


def test_a_folders_log_and_copies_are_not_replayed(tokentail, sim):
    server = sim(*FAST)
    first = tokentail.run(server.url, "-n", 3, "--warmup", 0)
    folder = tokentail.folder / "calls"
    folder.mkdir()
    for name in ("a.jsonl", "copy.jsonl"):
        (folder / name).write_text(first.path.read_text())
    (folder / "log.jsonl").write_text('{"ttft_ms":1}\n')
    again = tokentail.run(server.url, "--replay", folder, "--warmup", 0)
    assert len(again.requests) == 3
    assert "log.jsonl, which holds no run" in again.stderr and "3 calls that a second file" in again.stderr
