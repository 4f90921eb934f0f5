"""Why a prompt cache missed, for traffic through the proxy and for a run's own prompts."""

import json

import pytest
from agents import CHANGES, Agent, misses, prose, tool
from browser import browser, report, visit  # noqa: F401
from captures import Connection, write_pcap
from test_capture import chunked, request_for

# ruff: noqa: F811 (the fixtures above are named again as arguments)

QUICK = ("--ttft", 0, "--gap", 0, "--prefill-rate", 50000)


@pytest.fixture
def front(sim, proxy):
    return proxy(sim(*QUICK, "--prefix-cache", 100000).url)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_named_and_priced(tokentail, sim, proxy, change):
    # The sim's cache does not look at tools, so there a change to them would lose nothing.
    front = proxy(sim(*QUICK, "--prefix-cache", 16 if "tool" in change else 100000).url)
    Agent(front.url, change).run(5)
    assert front.log(5)[-1]["prefix_change"] == change
    front.stop()
    rows, _ = misses(tokentail, front.path, "--price", "3/15/0.5")
    assert list(rows) == [change]
    assert rows[change]["cost"] == pytest.approx(rows[change]["tokens"] * 2.5e-6, rel=0.01)


def test_answers_that_came_whole_count_too(tokentail, front):
    Agent(front.url, "time", stream=False).run(4)
    front.stop()
    (row,) = misses(tokentail, front.path)[0].values()
    assert (row["kind"], row["requests"], row["cost_ms"], row["cost"]) == ("time", 3, None, None)
    assert "move the time to the newest message" in tokentail("why", front.path).stdout


def test_a_healthy_agent_gets_none(tokentail, front):
    agent = Agent(front.url)
    for result in (prose("a file", 400), None, prose("a file", 400), None):
        agent.step(result)
    assert not any("prefix_break" in line for line in front.log(4))
    front.stop()
    assert misses(tokentail, front.path) == ({}, None)


def test_eviction(tokentail, sim, proxy):
    front = proxy(sim(*QUICK, "--prefix-cache", 1600).url)
    for agent in [Agent(front.url, name=name, words=600) for name in ("one", "two", "three")] * 2:
        agent.run(2)
    front.stop()
    # A busy machine may put a pause between two calls.
    assert list(misses(tokentail, front.path)[0]) in (["evicted"], ["expired-or-evicted"])


def test_a_runs_own_prompts(tokentail, sim):
    lines = [
        {"system": f"Be {mood}. {prose('rules', 400)}", "prompt": "Hi"} for mood in ("kind", "brief", "odd")
    ]
    (tokentail.folder / "p.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    url = sim(*QUICK, "--prefix-cache", 100000).url
    tokentail("run", url, "--prompts", "p.jsonl", "--max-tokens", 3, "--gpu-price", 2, "-o", "run.jsonl")
    (row,) = misses(tokentail, tokentail.folder / "run.jsonl")[0].values()
    assert (row["kind"], row["requests"], row["priced_by"]) == ("system-prompt", 2, "gpus")
    assert row["cost"] == pytest.approx(row["cost_ms"] * 2 / 3.6e6)
    assert "3 bytes into the system prompt" in row["evidence"]


def test_a_runs_own_tools(tokentail, sim):
    tools = [tool(name) for name in "abcdef"]
    lines = [{"prompt": prose("task", 400), "tools": tools[turn:] + tools[:turn]} for turn in range(3)]
    (tokentail.folder / "p.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    tokentail(
        "run",
        sim(*QUICK, "--prefix-cache", 16).url,
        "--prompts",
        "p.jsonl",
        "--max-tokens",
        3,
        "-o",
        "run.jsonl",
    )
    assert list(misses(tokentail, tokentail.folder / "run.jsonl")[0]) == ["tool-order"]


def test_two_servers_that_get_the_same_prompts_miss_nothing(tokentail, sim):
    (tokentail.folder / "p.txt").write_text(
        "".join(f"{number} {prose(number, 400)}\n" for number in range(4))
    )
    urls = [sim(*QUICK, "--prefix-cache", 100000).url for _ in range(2)]
    tokentail("run", *urls, "--prompts", "p.txt", "--max-tokens", 3, "-o", "run.jsonl")
    assert misses(tokentail, tokentail.folder / "run.jsonl") == ({}, None)


def test_the_report_shows_each_kind(tokentail, front, report, visit):
    Agent(front.url, "time").run(4)
    front.stop()
    card = visit(report(front.path, "--price", "3/15/0.5")).locator("[data-miss=time]").inner_text()
    assert "at the price of tokens" in card
    assert "move the time" in card


def test_a_capture(tokentail, tmp_path):
    packets = []
    for minute in range(3):
        link = Connection(packets, 5000 + minute, at=minute)
        fields = {"system": f"It is 09:0{minute}. {prose('secret', 400)}", "prompt": "Hi"}
        link.send(0, request_for("/api/generate", fields), minute + 0.001)
        reply = chunked({"response": "Yes"}, {"response": "", "done": True, "done_reason": "stop"})
        head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        link.send(1, b"".join([head, *reply, b"0\r\n\r\n"]), minute + 0.5)
    tokentail("import", write_pcap(tmp_path / "c.pcap", packets), "-o", "run.jsonl")
    assert list(misses(tokentail, tokentail.folder / "run.jsonl")[0]) == ["time"]
