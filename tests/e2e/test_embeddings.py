"""Embeddings and rerank, through every command that measures or reads them."""

import json

import ollama
import openai
import pytest
from browser import browser, report, visit  # noqa: F401
from captures import Connection, write_pcap
from client import wait_for
from mocks import reply

ROUTES = {
    "/v1/embeddings": ("embeddings", "input"),
    "/api/embed": ("ollama_embed", "input"),
    "/v2/embed": ("cohere_embed", "texts"),
    "/embed": ("tei_embed", "inputs"),
    "/v1/rerank": ("rerank", "documents"),
    "/v2/rerank": ("cohere_rerank", "documents"),
    "/rerank": ("tei_rerank", "texts"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_is_measured_by_its_url_or_its_name(tokentail, sim, mock, route):
    api, key = ROUTES[route]
    load = ("--inputs", 4, "--prompt-tokens", 50, "-n", 3, "--model", "m")
    summary = tokentail.run(sim("--ttft", "1ms").url + route, *load).summary
    assert (summary["protocol"]["api"], summary["inputs"], summary["ttlt_ms"]["n"]) == (api, 12, 3)
    assert summary["tokens"]["prompt"] == (None if api == "cohere_rerank" else 600)
    assert summary["inputs_per_s"] == pytest.approx(4 * summary["requests_per_s"], rel=0.01)
    assert [summary[name] for name in ("ttft_ms", "gap_ms", "output_tokens_per_s")] == [None] * 3
    assert summary["warnings"] == []

    server = mock(reply(200, [0] * 4))
    tokentail.run(server.url, "--api", api, *load)
    texts = [text for seen in server.posts for text in seen.body[key]]
    assert {seen.path for seen in server.posts} == {route}
    assert len(set(texts)) == len(texts) == 16
    assert all(("query" in seen.body) == ("rerank" in api) for seen in server.posts)


def test_a_file_is_sent_once_in_batches(tokentail, mock, transport):
    (tokentail.folder / "texts.txt").write_text("a\nb\nc\nd\n")
    server = mock(reply(200, [0, 0]))
    tokentail.run(server.url + "/embed", "--prompts", "texts.txt", "--inputs", 2, "--warmup", 0, *transport)
    assert [seen.body for seen in server.posts] == [{"inputs": ["a", "b"]}, {"inputs": ["c", "d"]}]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--inputs", 2], "this target generates"),
        (["--api", "embeddings", "--max-tokens", 5], "--max-tokens"),
        (["--api", "rerank", "--turns", 2], "sessions"),
        (["--api", "embeddings", "--images", "64x64"], "--images cannot go"),
        (["--api", "embeddings", "--inputs", 100000, "--prompt-tokens", 100000], "over the limit"),
    ],
)
def test_what_has_no_meaning_is_refused_before_any_request(tokentail, closed_port, options, words):
    assert words in tokentail.run(f"http://127.0.0.1:{closed_port}", *options, code=2).stderr


def test_verdicts_use_latency_and_input_tokens(tokentail, sim):
    url = sim("--ttft", "1ms").url + "/v1/embeddings"
    small, large = (tokentail.run(url, "--inputs", count, "-n", 40).path for count in (1, 8))
    check = tokentail("check", large, "--budget", "e2e.p50<5s,throughput>1", "--allow-untrusted")
    assert check.returncode == 0, check.stdout
    assert tokentail("check", large, "--budget", "ttft.p50<5s").returncode == 4
    assert json.loads(tokentail("compare", small, large, "--json").stdout)["verdict"] == "incomparable"
    assert "--no-stream" not in tokentail("why", large).stdout
    assert "generated tokens" in tokentail("why", url).stderr


def test_a_sweep_over_inputs_is_drawn_with_no_token_times(tokentail, sim, report, visit):  # noqa: F811
    url = sim("--ttft", "1ms").url + "/v1/rerank"
    done = tokentail("sweep", url, "--vary", "inputs=1,8", "--cool-down", 0, "--json", "-o", "sweep.jsonl")
    groups = json.loads(done.stdout)
    assert [round(step["inputs_per_s"] / step["requests_per_s"]) for step in groups["curve"]["steps"]] == [
        1,
        8,
    ]
    assert "ITL" not in tokentail("show", "sweep.jsonl").stdout
    text = visit(report("sweep.jsonl")).locator("#sweep").inner_text()
    assert "inputs/s" in text
    assert "TTFT" not in text


def test_the_proxy_times_the_sdks_and_keeps_their_model(tokentail, sim, proxy):
    front = proxy(sim("--ttft", "1ms").url + "#another")
    with openai.OpenAI(base_url=front.url + "/v1", api_key="k") as client:
        answer = client.embeddings.create(model="mine", input=["a b", "c"], dimensions=200000)
    assert (answer.model, len(answer.data[1].embedding)) == ("mine", 200000)
    assert len(ollama.Client(front.url).embed("mine", ["a", "b", "c"]).embeddings) == 3
    front.post({"query": "q", "documents": ["a"] * 5, "top_n": 1}, path="/v2/rerank").read()
    front.log(3)
    front.stop()
    calls = sorted(
        (line["inputs"], line["outcome"], line.get("prompt_tokens")) for line in front.lines("request")
    )
    assert calls == [(2, "ok", 3), (3, "ok", 3), (5, "ok", None)]


def test_a_large_reply_is_timed_though_it_outruns_its_client(sim, proxy):
    front = proxy(sim("--ttft", "1ms").url)
    answer = front.post({"input": ["a"] * 4, "dimensions": 300000}, path="/v1/embeddings")
    wait_for(lambda: front.metric("slow_clients_total"))
    assert len(answer.read()) > 14e6
    (line,) = front.log(1)
    assert (line["outcome"], line["prompt_tokens"]) == ("ok", 4)
    assert line["ttlt_ms"] < line["duration_ms"]


def test_a_capture_times_them(tokentail):
    packets = []
    talk = Connection(packets, 50000)
    body = json.dumps({"model": "m", "input": ["a", "b"]})
    talk.send(0, f"POST /v1/embeddings HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode(), 1)
    (answer,) = reply(200, {"data": [{"embedding": [0.5] * 99}] * 2, "usage": {"prompt_tokens": 9}})
    talk.send(1, answer[:300], 1.02)
    talk.send(1, answer[300:], 1.025)
    write_pcap(tokentail.folder / "calls.pcap", packets)
    assert tokentail("import", "calls.pcap", "-o", "calls.jsonl").returncode == 0
    summary = json.loads(tokentail("show", "calls.jsonl", "--json").stdout)
    assert (summary["ttlt_ms"]["p50"], summary["inputs"], summary["tokens"]["prompt"]) == (25, 2, 9)


@pytest.mark.parametrize(
    "flags", ["--backend openai-embeddings", "--backend vllm-rerank --dataset-name random-rerank"]
)
def test_a_translated_command_sends_as_many_texts(tokentail, sim, flags):
    port = sim("--ttft", "1ms").port
    line = f"{flags} --port {port} --num-prompts 12 --random-batch-size 4 --random-input-len 32"
    summary = tokentail.run(*tokentail("translate", line).stdout.split()[2:]).summary
    assert (summary["requests"]["ok"], summary["inputs"]) == (3, 12)
