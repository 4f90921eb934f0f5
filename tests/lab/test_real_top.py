"""`top` beside the lab's real servers, while the official SDKs and `ollama run` talk to them.

It needs root, `lab setup vllm` and two quiet cores. `make test` leaves it out.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import anthropic
import ollama
import openai
import pytest
from servers import eventually, get, serving

HERE = Path(__file__).parent
BINARY = os.environ.get("TOKENTAIL", HERE.parents[1] / "build" / "tokentail")
LAB = Path(subprocess.check_output([HERE / "lab", "path"], text=True).strip())
STORY = {"model": "smollm2", "messages": [{"role": "user", "content": "Tell a long story about a fox."}]}
OPTIONS = {"api_key": "k", "max_retries": 0, "default_headers": {"Connection": "close"}}


def started(kind, *flags):
    ready = "/api/version" if kind == "ollama" else "/health"
    return serving(
        lambda port: [HERE / "lab", kind, str(port), *flags], "/v1/models" if kind == "vllm" else ready
    )


@contextlib.contextmanager
def top(path, *urls):
    with subprocess.Popen(
        [BINARY, "top", *urls, "--interval", "500ms", "-o", path], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert " server " in process.stdout.readline()
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            print(process.stdout.read()[-600:])


def requests_in(path):
    return [line for line in map(json.loads, path.read_text().splitlines()) if line["kind"] == "request"]


def chat(url, tokens=24):
    client = openai.OpenAI(base_url=f"{url}/v1", **OPTIONS)
    chunks = list(
        client.chat.completions.create(
            **STORY, max_tokens=tokens, stream=True, stream_options={"include_usage": True}
        )
    )
    return sum(bool(chunk.choices and chunk.choices[0].delta.content) for chunk in chunks), chunks[
        -1
    ].usage.completion_tokens


def messages(url):
    with anthropic.Anthropic(base_url=url, **OPTIONS).messages.stream(**STORY, max_tokens=24) as stream:
        return len(
            [text for text in stream.text_stream if text]
        ), stream.get_final_message().usage.output_tokens


def counts_in(path):
    return [(len(each["chunks"]["after_due_us"]), each["output_tokens"]) for each in requests_in(path)]


@pytest.mark.parametrize(
    ("kind", "total"),
    [("llama-server", "llamacpp:tokens_predicted_total"), ("vllm", "vllm:generation_tokens_total")],
)
def test_it_agrees_with_the_sdks_and_the_servers_own_count(tmp_path, kind, total):
    with started(kind) as url:
        with top(tmp_path / "run.jsonl", url):
            told = [chat(url), messages(url), chat(url)]
        counted = float(re.search(rf"^{total}\S* (\S+)", get(f"{url}/metrics").decode(), re.M)[1])
    assert counts_in(tmp_path / "run.jsonl") == told
    assert sum(tokens for _, tokens in told) == counted


def test_it_finds_ollama_and_times_its_own_clients(tmp_path):
    with started("ollama") as url, top(tmp_path / "run.jsonl"):
        parts = list(ollama.Client(url).chat(**STORY, stream=True, options={"num_predict": 24}))
        told = [(sum(bool(part.message.content) for part in parts), parts[-1].eval_count), chat(url)]
        run = [LAB / "env/bin/ollama", "run", "smollm2", "--verbose", "Name one colour."]
        env = {"OLLAMA_HOST": url, "HOME": str(LAB / "ollama")}
        said = subprocess.run(run, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
    *by_sdks, (_, by_run) = counts_in(tmp_path / "run.jsonl")
    assert by_sdks == told
    assert by_run == int(re.search(r"(?<!prompt )eval count: +(\d+)", said)[1])


def test_it_names_a_hog_while_it_runs(tmp_path):
    with (
        started("llama-server", "-t", str(len(os.sched_getaffinity(0)))) as url,
        top(tmp_path / "run.jsonl", url) as shown,
    ):
        for _ in range(3):
            chat(url, 60)
        assert "none found" in next(line for line in shown.stdout if " cause " in line)
        load = [BINARY, "run", url, "--duration", "1m", "--no-watch", "-o", "/dev/null"]
        with (
            subprocess.Popen(["timeout", "60", "sha256sum", "/dev/zero"]) as hog,
            subprocess.Popen(load) as client,
        ):
            try:
                eventually(lambda: "cause cpu-contention" in shown.stdout.readline())
                assert hog.poll() is None
            finally:
                hog.terminate()
                client.terminate()
