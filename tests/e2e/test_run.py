"""`run` and `show` on a good day: what is sent, what is measured, and what is printed."""

import contextlib
import json
import os
import pty
import statistics
import sys

import pytest
from mocks import answer, finish, stream, token

FAST = ("--ttft", "2ms", "--gap", "0ms")


def prompts_sent(server):
    return [post.body["messages"][-1]["content"] for post in server.posts]


@pytest.mark.parametrize("api", ["openai", "ollama", "llamacpp"])
def test_the_summary_agrees_with_what_the_server_really_did(tokentail, sim, api):
    server = sim("--ttft", "30ms", "--gap", "5ms", "--fault", "early-role")
    run = tokentail.run(server.url, "--api", api, "-n", 3, "--max-tokens", 12)
    _, *truth = server.truth(4)
    assert {line["api"] for line in truth} == {api}
    assert run.summary["requests"] == {"ok": 3, "failed": 0, "cancelled": 0, "unsent": 0}
    tokens = run.summary["tokens"]
    assert tokens["prompt"] == sum(line["prompt_tokens"] for line in truth)
    assert (tokens["output"], tokens["source"]) == (36, "server")
    assert run.summary["finish_reasons"] == {"limit" if api == "llamacpp" else "length": 3}
    # The sim starts its wait after our send, so no load on this machine can make it shorter.
    assert run.summary["ttft_ms"]["min"] >= 29.9
    tpot_ms = statistics.median((line["written_us"][-1] - line["written_us"][0]) / 11000 for line in truth)
    assert run.summary["tpot_ms"]["p50"] == pytest.approx(tpot_ms, rel=0.1)
    assert (run.summary["server_timings"]["decode_tokens_per_s"] is None) == (api == "openai")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps TCP reads")
def test_each_chunk_is_timed_within_the_servers_write(tokentail, sim, transport):
    server = sim("--ttft", "30ms", "--gap", "15ms")
    run = tokentail.run(server.url, *transport, "-c", 8, "-n", 16, "--max-tokens", 15, "--warmup", 0)
    errors = sorted(run.stamp_errors_us(server))
    assert len(errors) > 120
    assert errors[len(errors) * 9 // 10] <= 20
    assert run.summary["protocol"]["transport"] == ("libcurl" if transport else "direct")


def test_a_planted_stall_is_found_at_its_token(tokentail, sim):
    server = sim("--ttft", "20ms", "--gap", "10ms", "--fault", "stall=400ms,at=7")
    worst = tokentail.once(server.url, "--max-tokens", 12).summary["worst_stalls"][0]
    written_us = server.truth(1)[0]["written_us"]
    assert worst["token"] == 7
    assert worst["ms"] == pytest.approx((written_us[6] - written_us[5]) / 1000, rel=0.1)


def test_reasoning_delays_the_first_visible_text_but_not_the_first_token(tokentail, sim):
    server = sim("--ttft", "5ms", "--gap", "10ms", "--fault", "think=8")
    summary = tokentail.once(server.url, "--max-tokens", 10).summary
    assert summary["first_visible_ms"]["p50"] >= 84.9
    assert summary["ttft_ms"]["p50"] < summary["first_visible_ms"]["p50"]


def test_the_default_is_twenty_different_prompts_after_one_warm_up(tokentail, mock):
    server = mock()
    run = tokentail.run(server.url)
    assert len(set(prompts_sent(server))) == len(server.posts) == 21
    assert {(post.body["temperature"], post.body["max_tokens"]) for post in server.posts} == {(0, 60)}
    assert run.summary["ttft_ms"]["n"] == 20
    assert run.summary["cold"]["ttft_ms"] > 0
    assert run.summary["tokens"]["source"] == "chunks"


def test_prompts_are_fresh_for_each_run_unless_the_salt_is_repeated(tokentail, mock):
    server = mock()
    first, second = (tokentail.once(server.url).summary["protocol"] for _ in range(2))
    tokentail.once(server.url, "--salt", first["salt"])
    sent = prompts_sent(server)
    assert sent[0] == sent[2] != sent[1]
    assert first["prompts_hash"] == second["prompts_hash"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "one, é\ntwo\n"),
        ("p.csv", 'id,prompt\n1,"one, é"\n2,two\n'),
        ("p.json", '[{"text": "one, é"}, {"prompt": "two"}]'),
        ("p.jsonl", '{"prompt": "one, é"}\n{"messages": [{"role": "user", "content": "two"}]}\n'),
    ],
    ids=["lines", "csv", "json", "jsonl"],
)
def test_each_prompt_of_a_file_is_sent_once_as_it_is(tokentail, mock, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    server = mock()
    tokentail.run(server.url, "--prompts", name, "--warmup", 0)
    assert prompts_sent(server) == ["one, é", "two"]


def test_a_repeated_prompt_is_sent_as_it_is_with_a_warning(tokentail, mock):
    server = mock()
    run = tokentail.run(server.url, "--prompt", 'say "hi"', "-n", 2, "--warmup", 0)
    assert prompts_sent(server) == ['say "hi"'] * 2
    assert "prompts-repeat" in run.warnings


def test_a_long_generated_prompt_arrives_whole(tokentail, sim, transport):
    server = sim(*FAST)
    tokentail.once(server.url, *transport, "--prompt-tokens", 500_000)
    assert server.truth(1)[0]["prompt_tokens"] == pytest.approx(500_000, abs=10)


def test_a_duration_stops_arrivals_and_lets_streams_finish(tokentail, sim):
    server = sim("--ttft", "100ms", "--gap", "100ms")
    run = tokentail.run(server.url, "--duration", "250ms", "-c", 2, "--max-tokens", 4, "--warmup", 0)
    assert run.summary["requests"] == {"ok": 2, "failed": 0, "cancelled": 0, "unsent": 0}
    assert run.summary["tokens"]["output"] == 8


def test_as_many_streams_run_at_once_as_were_asked_for(tokentail, sim, transport):
    server = sim("--ttft", "200ms", "--gap", "0ms")
    tokentail.run(server.url, *transport, "-c", 4, "-n", 8, "--warmup", 0)
    spans = [(line["received_us"], line["written_us"][-1]) for line in server.truth(8)]
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == 4


def test_a_connection_is_reused_and_its_set_up_recorded_apart(tokentail, mock, transport):
    server = mock()
    run = tokentail.run(server.url, *transport, "-n", 5)
    assert len({post.connection for post in server.posts}) == 1
    assert ["tcp_us" in request for request in run.requests] == [True] + [False] * 5


def test_headers_and_extra_fields_reach_the_server(tokentail, mock, transport):
    server = mock()
    extras = ["--extra", '{"top_p":0.5,"stream_options":null}', "--extra", "a.b=2"]
    tokentail.once(server.url, *transport, *extras, "-H", "X-Team: blue", "-H", "Host: front", "-m", "m")
    (post,) = server.posts
    assert (post.headers["X-Team"], post.headers.get_all("Host")) == ("blue", ["front"])
    assert (post.body["top_p"], post.body["a"], post.body["model"]) == (0.5, {"b": 2}, "m")
    assert "stream_options" not in post.body


@pytest.mark.parametrize(("api", "tokens"), [("openai", 9), ("llamacpp", 9), ("ollama", 4)])
def test_a_fixed_length_is_held_or_reported_as_not_held(tokentail, sim, api, tokens):
    run = tokentail.once(sim(*FAST, "--tokens", 4).url, "--api", api, "--fixed-length", "--max-tokens", 9)
    assert run.summary["tokens"]["output"] == tokens
    assert ("length-not-fixed" in run.warnings) == (tokens < 9)


def test_the_file_keeps_labels_and_machine_notes_but_text_only_on_request(tokentail, mock):
    server = mock(stream(token("albatross"), finish()))
    run = tokentail.once(server.url, "--prompt", "pelican", "--label", "gpu=none", "--label", "trial")
    assert run.lines("protocol")[0]["labels"] == {"gpu": "none", "label": "trial"}
    assert {"cpu", "cores", "ram_bytes", "os"} <= run.lines("tokentail-run")[0]["machine"].keys()
    assert "pelican" not in run.path.read_text()
    assert "albatross" not in run.path.read_text()
    (kept,) = tokentail.once(server.url, "--prompt", "pelican", "--keep-text").requests
    assert (kept["prompt"], kept["answer"]) == ("pelican", "albatross")


def test_show_prints_what_run_printed(tokentail, sim, tmp_path):
    server = sim("--ttft", "2ms", "--gap", "1ms", "--fault", "error,every=3")
    printed = tokentail("run", server.url, "-n", 4, "--max-tokens", 10)
    (path,) = tmp_path.glob("tokentail-*.jsonl")
    shown = tokentail("show", path.name)
    assert (printed.returncode, shown.returncode, shown.stdout) == (3, 0, printed.stdout)
    run = tokentail.run(server.url, "-n", 4, "--max-tokens", 10, "--max-errors", 2)
    assert json.loads(tokentail("show", run.path, "--json").stdout) == run.summary


def test_the_summary_fits_a_screen_and_leads_with_a_sentence(tokentail, sim):
    lines = tokentail("run", sim(*FAST).url, "-n", 3).stdout.splitlines()
    assert lines[0].startswith("The first token comes in")
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 80


def on_a_terminal(tokentail, *arguments, **env):
    ours, theirs = pty.openpty()
    process = tokentail.spawn(*arguments, stdout=theirs, stderr=theirs, env={"TERM": "xterm", "CI": ""} | env)
    os.close(theirs)
    output = b""
    # Linux reports the end of a terminal's output as an error.
    with contextlib.suppress(OSError):
        while data := os.read(ours, 4096):
            output += data
    os.close(ours)
    assert process.wait() == 0
    return output.decode()


def test_only_a_terminal_gets_colour_and_a_progress_line(tokentail, mock):
    arguments = ("run", mock([0.25, *answer()]).url, "-n", 2, "--warmup", 0, "-o", "run.jsonl", "--force")
    progress, _, summary = on_a_terminal(tokentail, *arguments).rpartition("\r\033[K")
    assert " of 2 requests" in progress
    assert "\033[0m" in summary
    piped = tokentail(*arguments, env={"TERM": "xterm"})
    assert "\033" not in piped.stdout + piped.stderr
    assert "\033" not in on_a_terminal(tokentail, "show", "run.jsonl", NO_COLOR="1")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["-n", "0"], "--requests"),
        (["--timeout", "5"], "unit"),
        (["--api", "soap"], "soap"),
        (["--promt", "x"], "did you mean --prompt"),
        (["--prompt", "x", "--prompt-tokens", "9"], "exclude"),
        (["--prompts", "absent.txt"], "absent.txt"),
        (["--extra", "{"], "--extra"),
        (["-H", "a: b\r\nc: d"], "--header"),
        (["--key-env", "UNSET_VARIABLE"], "--key-env"),
        (["--cacert", "absent.pem"], "absent.pem"),
        (["--http", "3"], "--http"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_usage_is_named_before_the_server_is_asked(tokentail, mock, tmp_path, options, named):
    server = mock()
    result = tokentail("run", server.url, *options)
    assert result.returncode == 2
    assert named in result.stderr
    assert (server.seen, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize("content", ["", "hello\n", '{"kind":"tokentail-run","version":1}\n'])
def test_show_refuses_a_file_that_holds_no_run(tokentail, tmp_path, content):
    (tmp_path / "other.jsonl").write_text(content)
    result = tokentail("show", "other.jsonl", "--json")
    assert (result.returncode, result.stdout) == (2, "")
    assert "other.jsonl" in result.stderr
