"""Records an agent through the proxy on the real llama-server, and replays it there.

It needs `lab setup` and a quiet machine. `make test` leaves it out. With `-s` it prints its figures.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "e2e"))
from conftest import binary, proxy, tokentail  # noqa: E402, F401
from servers import serving  # noqa: E402

# ruff: noqa: F811 (the fixtures above are named again as arguments)
ROOT = HERE.parents[1]
TASKS = ["Where is a buffer grown?", "How are dates parsed?"]
FILES = ["buf.c", "date.c", "error.c", "random.c"]


def work(url, number):
    """An agent that reads source files: two steps with a tool, an answer, and then a second question."""
    headers = {"Connection": "close", "X-Session-Id": f"user-{number}"}
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0, default_headers=headers)
    rules = "You review this project's code.\n" + (ROOT / "docs/development.md").read_text()[:600]
    messages = [{"role": "system", "content": rules}]

    def ask(text, cap, branches=1):
        def call(branch):
            said = {"role": "user", "content": text + "\nLook at its second half." * branch}
            chunks = client.chat.completions.create(
                model="smol",
                messages=[*messages, said],
                max_tokens=cap,
                temperature=0,
                stream=True,
                stream_options={"include_usage": True},
            )
            answer = "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
            return [said, {"role": "assistant", "content": answer}]

        with ThreadPoolExecutor(branches) as pool:
            messages.extend(next(pool.map(call, range(branches))))

    ask(TASKS[number], 16)
    for step in range(2):
        time.sleep(0.2)
        source = (ROOT / "src/base" / FILES[2 * number + step]).read_text()[: 350 + 150 * number]
        ask(f"The tool returned:\n{source}\nExplain it.", 12 + 12 * step, branches=2 - step)
    time.sleep(0.8)
    ask("Say that again, more briefly.", 16)
    time.sleep(0.8)


def figures(path, summary):
    lines = map(json.loads, path.read_text().splitlines())
    calls = [line for line in lines if line["kind"] == "request" and not line.get("warmup")]
    prompt_tokens = sum(call["prompt_tokens"] for call in calls)
    return {
        "calls": len(calls),
        "prompt tokens": prompt_tokens,
        "output tokens": summary["tokens"]["output"],
        "cache share": sum(call["cached_tokens"] for call in calls) / prompt_tokens,
        "turns": summary["sessions"]["time_to_publish_ms"]["n"],
        "time to publish, ms": summary["sessions"]["time_to_publish_ms"]["mean"],
    }


def test_a_recorded_agent_replays_within_15_percent(binary, tokentail, proxy):
    def summary(*words):
        return json.loads(
            subprocess.run([binary, *words, "--json"], stdout=subprocess.PIPE, check=True).stdout
        )

    replayed = tokentail.folder / "replayed.jsonl"
    with serving(lambda port: [HERE / "lab", "llama-server", str(port), "-t", "1"], "/health") as url:
        summary("run", url, "-n", "1", "--max-tokens", "4", "-o", replayed)
        front = proxy(url, "--turn-gap", "600ms")
        for number in range(len(TASKS)):
            work(front.url, number)
        front.stop()
        again = figures(replayed, summary("run", url, "--replay", front.path, "-o", replayed, "--force"))
    recorded = figures(front.path, summary("show", front.path))
    print(f"recorded {recorded}\nreplayed {again}")
    assert again == pytest.approx(recorded, rel=0.15)
