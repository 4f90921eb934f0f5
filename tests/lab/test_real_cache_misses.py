"""Plants each kind of cache miss with OpenAI's SDK, through the proxy, on the real llama-server.

It needs `lab setup`. `make test` leaves it out.
"""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "e2e"))
from agents import CHANGES, Agent, misses, prose  # noqa: E402
from conftest import binary, proxy, tokentail  # noqa: E402, F401
from servers import serving  # noqa: E402

# ruff: noqa: F811 (the fixtures above are named again as arguments)
# The small model's own template leaves the tools out, so that they would cost nothing.
TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content or '' }}"
    "{% if m.tool_calls %}{{ m.tool_calls | tojson }}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def llama(*flags):
    usual = ["-t", "1", "-np", "1", "-fa", "off", "--jinja", "--chat-template", TEMPLATE]
    return serving(lambda port: [HERE / "lab", "llama-server", str(port), *usual, *flags], "/health")


def told(tokentail, front):
    front.stop()
    print(tokentail("why", front.path).stdout)
    return misses(tokentail, front.path)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_named(tokentail, proxy, change):
    with llama() as url:
        front = proxy(url)
        Agent(front.url, change, words=230).run(4 if change == "history" else 3)
        rows, cause = told(tokentail, front)
    assert list(rows) == [change]
    assert cause["lever"].startswith(rows[change]["lever"])
    assert rows[change]["cost_ms"] == pytest.approx(cause["cost_ms"], rel=0.1)


def test_healthy_agents_get_none(tokentail, proxy):
    """They take turns, pause, read one file twice, and get a result that is dense in tokens."""
    with llama() as url:
        front = proxy(url)
        one, other = Agent(front.url), Agent(front.url, name="two")
        for result in (prose("a file", 300), None, prose("a file", 300), "7,3;" * 150, None):
            one.step(result)
            other.run(1, pause_s=1.2)
        assert told(tokentail, front) == ({}, None)


def test_expiry(tokentail, proxy):
    with llama("--sleep-idle-seconds", "2") as url:
        front = proxy(url)
        agent = Agent(front.url)
        agent.run(3)
        agent.run(2, pause_s=4)
        assert list(told(tokentail, front)[0]) == ["expired"]


@pytest.mark.parametrize(("pause_s", "kind"), [(0, "evicted"), (2, "expired-or-evicted")])
def test_eviction(tokentail, proxy, pause_s, kind):
    with llama("--cache-ram", "0") as url:
        front = proxy(url)
        agents = [Agent(front.url, name=name, words=60) for name in ("one", "two")]
        for agent in agents * 2:
            agent.run(1, pause_s)
            agent.run(1)
        assert list(told(tokentail, front)[0]) == [kind]


def test_a_cache_that_is_off_gets_no_kind(tokentail, proxy):
    with llama("--no-cache-prompt") as url:
        front = proxy(url)
        Agent(front.url, words=60).run(3, pause_s=1.2)
        assert list(told(tokentail, front)[0]) == ["not-held"]
