"""The official SDKs, wrapped, against the sim's truth log."""

import asyncio
import json
from operator import attrgetter

import anthropic
import boto3
import ollama
import openai
import pytest
from google import genai
from wrapping import package, requests_in

MESSAGES = [{"role": "user", "content": "Hello"}]
CHAT = {"model": "sim", "messages": MESSAGES, "stream_options": {"include_usage": True}}
CLAUDE = {"model": "sim", "messages": MESSAGES, "max_tokens": 100}
KEY = "not-a-real-key"


def open_ai(url, is_async):
    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(
        base_url=f"{url}/v1", api_key=KEY, max_retries=0
    )


def claude(url, is_async):
    return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(
        base_url=url, api_key=KEY, max_retries=0
    )


def llama(url, is_async):
    return (ollama.AsyncClient if is_async else ollama.Client)(host=url)


def gemini(url, is_async):
    return genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": url})


def bedrock(url, is_async):
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": KEY, "region_name": "us-east-1"}
    session = boto3.Session(**keys)
    return session.client("bedrock-runtime", endpoint_url=url)


# The client, its function, the arguments, and what is read inside a `with`.
WAYS = {
    "chat": (open_ai, "chat.completions.create", CHAT | {"stream": True}, None),
    "chat helper": (open_ai, "chat.completions.stream", CHAT, "get_final_completion"),
    "completions": (
        open_ai,
        "completions.create",
        {"model": "sim", "prompt": "Hi", "stream": True, "stream_options": CHAT["stream_options"]},
        None,
    ),
    "responses": (open_ai, "responses.create", {"model": "sim", "input": "Hi", "stream": True}, None),
    "responses helper": (open_ai, "responses.stream", {"model": "sim", "input": "Hi"}, "get_final_response"),
    "anthropic": (claude, "messages.create", CLAUDE | {"stream": True}, None),
    "anthropic text": (claude, "messages.stream", CLAUDE, "text_stream"),
    "anthropic final": (claude, "messages.stream", CLAUDE, "get_final_text"),
    "ollama": (llama, "chat", {"model": "sim", "messages": MESSAGES, "stream": True}, None),
    "gemini": (gemini, "models.generate_content_stream", {"model": "sim", "contents": "Hi"}, None),
    "bedrock": (
        bedrock,
        "converse_stream",
        {"modelId": "sim", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
        None,
    ),
}
CASES = [(way, mode) for way in WAYS for mode in ("sync", "async") if (way, mode) != ("bedrock", "async")]


def read(result, inside):
    if not inside:
        return list(result["stream"] if isinstance(result, dict) else result)
    with result as stream:
        return list(stream.text_stream) if inside == "text_stream" else getattr(stream, inside)()


async def read_async(result, inside):
    if not inside:
        return [item async for item in await result]
    async with result as stream:
        if inside == "text_stream":
            return [text async for text in stream.text_stream]
        return await getattr(stream, inside)()


def ask(url, way, mode, wrap):
    make_client, name, arguments, inside = WAYS[way]
    client = make_client(url, mode == "async")
    function = wrap(attrgetter(f"aio.{name}" if (way, mode) == ("gemini", "async") else name)(client))
    result = function(**arguments)

    async def read_and_close():
        try:
            return await read_async(result, inside)
        finally:
            await (client.aio.aclose() if way == "gemini" else client.close())

    return asyncio.run(read_and_close()) if mode == "async" else read(result, inside)


@pytest.fixture
def recorder(tmp_path):
    with package.Recorder(tmp_path / "run.jsonl") as recorder:
        yield recorder


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of OpenAI's completions
@pytest.mark.parametrize(("way", "mode"), CASES)
def test_the_record_agrees_with_the_truth(sim, recorder, way, mode):
    server = sim(
        "--ttft", "10ms", "--gap", "1ms", "--tokens", 6, "--fault", "think=3", "--fault", "early-role"
    )
    wrapped, bare = ask(server.url, way, mode, recorder.wrap), ask(server.url, way, mode, lambda same: same)
    if isinstance(bare, list):
        assert list(map(type, wrapped)) == list(map(type, bare))
    if way in ("anthropic text", "anthropic final"):
        assert wrapped == bare

    [request], truth = requests_in(recorder.path), server.truth(2)[0]
    header, protocol, _ = map(json.loads, recorder.path.read_text().splitlines())
    assert (request["outcome"], protocol["model"], protocol.get("labels")) == ("ok", "sim", None)
    # These two count their reasoning, and stream none unasked.
    hidden = 3 if way.startswith(("responses", "gemini")) else 0
    assert request["prompt_tokens"] == truth["prompt_tokens"]
    assert request["output_tokens"] == truth["output_tokens"] + hidden
    assert request["chunks"]["kinds"] == "r" * (3 - hidden) + "t" * 6
    assert not hidden or request["reasoning_tokens"] == hidden
    # Order alone, which holds on a busy machine too: no stamp precedes its write, and the clock ran first.
    due_us = header["started_monotonic_us"] + request["due_us"]
    assert due_us <= truth["received_us"]
    stamps = zip(request["chunks"]["after_due_us"], truth["written_us"], strict=True)
    assert all(due_us + after_us >= written_us for after_us, written_us in stamps)


@pytest.mark.parametrize("way", ["chat", "anthropic text", "ollama"])
@pytest.mark.parametrize(
    ("fault", "kind"), [("429", "rate-limit"), ("error", "in-stream"), ("cut", "connection-cut")]
)
def test_the_sdks_own_error_comes_through_and_is_recorded(sim, recorder, way, fault, kind):
    server = sim("--ttft", "1ms", "--gap", "1ms", "--tokens", 6, "--fault", fault)
    errors = []
    for wrap in (recorder.wrap, lambda same: same):
        with pytest.raises(Exception) as caught:
            ask(server.url, way, "sync", wrap)
        errors.append(caught.type)
    assert errors[0] is errors[1]
    assert [request["error"] for request in requests_in(recorder.path)] == [kind]


def test_leaving_a_with_early_cancels_and_closes(sim, recorder):
    client = open_ai(sim("--ttft", "1ms", "--gap", "1s").url, False)
    with recorder.wrap(client.chat.completions.create)(**CHAT, stream=True) as stream:
        assert isinstance(stream, openai.Stream)
        next(stream)
    assert stream.response.is_closed
    assert [request["outcome"] for request in requests_in(recorder.path)] == ["cancelled"]
