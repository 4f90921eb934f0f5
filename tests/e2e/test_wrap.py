"""The Python package, on streams of its own making and a clock that the test moves."""

import asyncio
import itertools
import json
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from tokentail import _call, _measurement, _proxies
from wrapping import ROOT, package, requests_in


class Clock:
    def __init__(self):
        self.ns = package.now_ns()

    def sleep(self, ms):
        self.ns += int(ms * 1e6)

    def stream(self, items, first_ms=100, gap_ms=10):
        for index, item in enumerate(items):
            self.sleep(gap_ms if index else first_ms)
            yield item


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (_call, _measurement, _proxies):
        monkeypatch.setattr(module, "now_ns", lambda: clock.ns)
    return clock


@pytest.fixture
def recorder(tmp_path):
    with package.Recorder(tmp_path / "run.jsonl") as recorder:
        yield recorder


def chat(finish=None, usage=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage}


def mlx(text, count, finish=None):
    return SimpleNamespace(text=text, generation_tokens=count, prompt_tokens=9, finish_reason=finish)


def test_time_counts_from_before_the_call_and_show_agrees(recorder, clock, tokentail):
    def create(model):
        clock.sleep(50)
        return clock.stream([chat(role="assistant", content=""), *[chat(content="a")] * 3, chat("stop")])

    assert len(list(recorder.wrap(create, label="search")(model="m"))) == 5
    recorder.close()
    summary = recorder.summary()
    assert [summary[key]["p50"] for key in ("ttft_ms", "gap_ms", "ttlt_ms")] == [160, 10, 180]
    assert (summary["warnings"], summary["timing"]["trusted"]) == ([], True)
    assert (summary["protocol"]["model"], summary["protocol"]["labels"]) == ("m", {"label": "search"})
    assert summary == json.loads(tokentail("show", recorder.path, "--json").stdout)
    assert json.loads(tokentail("why", recorder.path, "--json").stdout)["causes"] == []


def test_an_open_stream_is_set_apart_unless_its_start_is_given(recorder):
    def opened():
        stream = (word for word in "abc")
        next(stream)
        return stream

    async def unstarted():
        yield "a"

    async def read(stream):
        return [item async for item in stream]

    started_ns = package.now_ns()
    list(recorder.wrap(opened(), started_ns=started_ns))
    list(recorder.wrap(word for word in "abc"))
    asyncio.run(read(recorder.wrap(unstarted())))
    list(recorder.wrap(opened()))
    exact, short = recorder.summary()["groups"]
    assert (exact["requests"]["ok"], short["requests"]["ok"]) == (3, 1)
    assert "too short" in short["protocol"]["labels"]["ttft"]


USAGE = {"prompt_tokens": 9, "completion_tokens": 4}
SHAPES = {
    "think": (["<thi", "nk>hm", "</think>", "", "\n", "Hi"], "rrrbt", None),
    "ids": ([5, 6, 7], "ttt", 3),
    "batches of ids": ([[1, 2], [], [3, 4, 5]], "tt", 5),
    "ids with logprobs": ([(1, [0.5]), (2, [0.1])], "tt", 2),
    "mlx": ([mlx("a", 1), mlx("", 2), mlx("é", 3), mlx("", 4, "stop")], "tt", 4),
    "chat": (
        [
            chat(reasoning_content="hm"),
            chat(tool_calls=[{"function": {"name": "f", "arguments": ""}}]),
            chat("tool_calls"),
            {"choices": [], "usage": USAGE},
        ],
        "rc",
        4,
    ),
    "reasoning that is neither shown nor counted apart": (
        [
            {"type": "content_block_start", "content_block": {"type": "redacted_thinking"}},
            *[{"type": "content_block_delta", "delta": {"text": "a"}}] * 2,
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 900}},
        ],
        "tt",
        None,
    ),
    "two choices": (
        [chat(content="a"), {"choices": [{"index": 1, "text": "b"}]}, chat("stop", USAGE)],
        "t",
        None,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_items_pass_unchanged_and_only_output_counts(recorder, shape):
    items, kinds, output_tokens = SHAPES[shape]
    assert all(got is sent for got, sent in zip(recorder.wrap(item for item in items), items, strict=True))
    [request] = requests_in(recorder.path)
    assert (request["outcome"], request["chunks"]["kinds"]) == ("ok", kinds)
    assert request.get("output_tokens") == output_tokens


def test_a_slow_consumer_of_a_generator_is_not_a_stall(recorder, clock):
    for index, _ in enumerate(recorder.wrap(clock.stream(["a"] * 10))):
        clock.sleep(500 if index == 4 else 0.01)
    summary = recorder.summary()
    assert requests_in(recorder.path)[0]["chunks"]["merged"] == [5]
    assert (summary["stalls"], summary["timing"]["trusted"]) == (0, False)


@pytest.mark.parametrize(("holds_ms", "merged"), [({3: 5, 4: 5}, None), ({3: 70}, [4, 5, 6])])
def test_a_consumer_of_a_remote_stream_matters_only_once_it_falls_behind(recorder, clock, holds_ms, merged):
    def remote():
        start_ns = clock.ns
        for index in range(10):
            clock.ns = max(clock.ns, start_ns + (index + 1) * 20_000_000)
            yield SimpleNamespace(**chat("stop" if index == 9 else None, content="a"))

    for index, _ in enumerate(recorder.wrap(remote)()):
        clock.sleep(holds_ms.get(index, 0))
    assert requests_in(recorder.path)[0]["chunks"].get("merged") == merged


def test_a_hiccup_in_a_backlog_does_not_pass_for_having_caught_up(recorder, clock):
    def remote():
        for wait_ms in [20, 0, 0, 4, 0, 0, 20, 20, 20, 0]:
            clock.sleep(wait_ms)
            yield SimpleNamespace(**chat("stop", content="a"))

    for index, _ in enumerate(recorder.wrap(remote)()):
        clock.sleep(0 if index else 110)
    assert requests_in(recorder.path)[0]["chunks"]["merged"] == [1, 2, 4, 5]


def test_each_way_of_ending(recorder):
    error = ConnectionError("the key sk-secret, and the prompt")

    def failing():
        yield "the answer"
        raise error

    def refused():
        raise type("RateLimitError", (Exception,), {"status_code": 429})("sk-secret")

    with pytest.raises(ConnectionError) as caught:
        list(recorder.wrap(failing()))
    assert caught.value is error
    with pytest.raises(Exception, match="sk-secret"):
        recorder.wrap(refused)()
    for _ in recorder.wrap(failing()):
        break
    closed = recorder.wrap(failing())
    next(closed)
    closed.close()
    assert list(closed) == []
    thrown = recorder.wrap(failing())
    next(thrown)
    with pytest.raises(KeyError):
        thrown.throw(KeyError())
    list(recorder.wrap(item for item in [chat(content="the answer")]))
    list(recorder.wrap(item for item in [object()]))
    list(recorder.wrap((item for item in [{"word": "the answer"}]), text=lambda item: item["word"]))
    endings = [request.get("error", request["outcome"]) for request in requests_in(recorder.path)]
    assert endings == ["connection-cut", "rate-limit", *["cancelled"] * 3, "unfinished", "other", "ok"]
    assert not any(word in recorder.path.read_text() for word in ("secret", "the prompt", "the answer"))


def test_an_endless_generator_can_be_declared_whole(recorder):
    ids = recorder.wrap(itertools.count)()
    for token in ids:
        if token == 4:
            package.finish(ids)
            break
    [request] = requests_in(recorder.path)
    assert (request["outcome"], request["output_tokens"], request["finish"]) == ("ok", 5, "stop")


def test_a_generator_keeps_its_type_send_and_return_value(recorder):
    def echo():
        return (yield "a") * 2

    stream = recorder.wrap(echo)()
    assert isinstance(stream, type(echo())) and stream.gi_code is echo.__code__
    assert next(stream) == "a"
    with pytest.raises(StopIteration) as stop:
        stream.send(21)
    assert stop.value.value == 42


def test_what_is_no_stream_comes_back_as_it_is(recorder):
    answer = {"choices": []}
    assert recorder.wrap(lambda: answer)() is answer
    assert requests_in(recorder.path) == []


def test_a_cancelled_task_and_many_threads(recorder):
    async def endless():
        yield "a"
        await asyncio.Event().wait()

    async def main():
        stream = recorder.wrap(endless)()
        await anext(stream)
        task = asyncio.create_task(anext(stream))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    def work():
        for _ in range(50):
            list(recorder.wrap(word for word in "abc"))

    asyncio.run(main())
    threads = [threading.Thread(target=work) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert recorder.summary()["requests"] == {"ok": 200, "failed": 0, "cancelled": 1, "unsent": 0}


def run_script(folder, script, run="run.jsonl"):
    env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "TOKENTAIL_RUN": run}
    script = f"import tokentail\ndef words(): return tokentail.wrap(w for w in 'abc')\n{script}"
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=env, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 0, result.stderr
    return result


def test_exit_and_fork_leave_whole_files(tmp_path):
    script = """
import multiprocessing
held = words()
next(held)
child = multiprocessing.get_context("fork").Process(target=lambda: [list(held), list(words())])
child.start()
child.join()
"""
    assert run_script(tmp_path, script).stderr == ""
    files = sorted(tmp_path.glob("run*.jsonl"))
    assert [[request["outcome"] for request in requests_in(path)] for path in files] == [
        ["ok"],
        ["cancelled"],
    ]
    assert [json.loads(path.read_text().splitlines()[-1])["reason"] for path in files] == ["done", "done"]


def test_a_full_disk_or_a_bad_path_never_breaks_the_stream(tmp_path, tokentail):
    script = "print(sum(len(list(words())) for _ in range(50)))"
    full = run_script(
        tmp_path, f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n{script}"
    )
    assert (full.stdout, full.stderr.count("was not recorded")) == ("150\n", 1)
    assert json.loads(tokentail("show", "run.jsonl", "--json").stdout)["warnings"] != []
    lost = run_script(tmp_path, script, run="no/such/folder.jsonl")
    assert (lost.stdout, "in memory only" in lost.stderr) == ("150\n", True)


def test_an_existing_file_is_kept(recorder, tmp_path):
    list(recorder.wrap(word for word in "abc"))
    with pytest.raises(FileExistsError, match="overwrite=True"):
        package.Recorder(recorder.path)
    with pytest.raises(FileExistsError):
        recorder.write(recorder.path)
    recorder.write(tmp_path / "copy.jsonl")
    assert requests_in(tmp_path / "copy.jsonl") == requests_in(recorder.path) != []
