"""The official SDKs judge: they must read the sim, and our requests must be the ones that they send."""

import contextlib
import json
import os

import pytest
import sdks
from mocks import reply
from sdks import KEY, MODEL, SDKS, Ask, Heard

FAST = ("--ttft", "1ms", "--gap", "0ms")
SAID, THOUGHT = "This answer comes from a", "Let me work"
# How each API says that an answer ended: by itself, at the cap, at a stop sequence, in a call.
FINISHES = {
    "openai": ("stop", "length", "stop", "tool_calls"),
    "completions": ("stop", "length", "stop", None),
    "responses": ("completed", "max_output_tokens", None, "completed"),
    "anthropic": ("end_turn", "max_tokens", "stop_sequence", "tool_use"),
    "gemini": ("STOP", "MAX_TOKENS", "STOP", "STOP"),
    "bedrock": ("end_turn", "max_tokens", "stop_sequence", "tool_use"),
    "ollama": ("stop", "length", "stop", "stop"),
}
KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
each_sdk = pytest.mark.parametrize("api", SDKS)
each_way = pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "awaited"])


@pytest.fixture(autouse=True)
def no_accounts(monkeypatch):
    """An SDK must find no key, address or proxy of the caller's."""
    for name in os.environ:
        if name.startswith(
            ("AWS_", "AZURE_", "GOOGLE_", "GEMINI_", "OPENAI_", "ANTHROPIC_")
        ) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@each_sdk
@each_way
def test_an_sdk_reads_each_kind_of_answer_from_the_sim(sim, api, streamed):
    url = sim(*FAST, "--tokens", 5, "--fault", "think=3").url
    own, cap, stop, call = FINISHES[api]

    def hear(**options):
        return SDKS[api](Ask(url, streamed, **{"cap": 20, "shows_thoughts": True} | options))

    assert hear() == Heard(SAID, THOUGHT, [], own, 8)
    assert hear(cap=5) == Heard("This answer", THOUGHT, [], cap, 5)
    if stop:
        assert hear(stop="mes fr") == Heard("This answer co", THOUGHT, [], stop, 6)
    if call:
        assert hear(tools=True) == Heard("", THOUGHT, [("say", {"text": SAID})], call, 8)


@pytest.mark.parametrize("api", [api for api in SDKS if api != "completions"])
@each_way
def test_an_sdk_gets_its_format_and_its_chosen_tool_from_the_sim(sim, api, streamed):
    url = sim(*FAST, "--tokens", 5, "--fault", "think=3").url
    own, _, _, call = FINISHES[api]
    fixed = {"city": {"type": "string", "enum": ['Trom"sø']}, "days": {"type": "integer", "minimum": 3}}
    for properties, value in [
        (fixed, {"city": 'Trom"sø', "days": 3}),
        (fixed | {"why": {"type": "string"}}, {"city": 'Trom"sø', "days": 3, "why": SAID}),
    ]:
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        heard = SDKS[api](Ask(url, streamed, cap=20, schema=schema))
        assert (json.loads(heard.text), heard.finish, heard.output_tokens) == (value, own, 8)
        if api != "ollama":
            heard = SDKS[api](Ask(url, streamed, cap=20, tools=True, chosen=schema))
            assert (heard.text, heard.calls, heard.finish) == ("", [("pick", value)], call)


@each_sdk
@pytest.mark.parametrize("fault", ["error,at=3", "429"])
def test_an_sdk_raises_the_sims_error_in_its_words(sim, api, fault):
    with pytest.raises(Exception, match="on purpose"):
        SDKS[api](Ask(sim(*FAST, "--fault", fault).url))


def without_blanks(value):
    """An empty field means what an absent one does, and the SDKs differ in which they send."""
    if isinstance(value, dict):
        return {key: without_blanks(item) for key, item in value.items() if item not in (None, "", [])}
    return [without_blanks(item) for item in value] if isinstance(value, list) else value


def essence(seen, headers=KEY_HEADERS):
    return seen.path, without_blanks(seen.body), {name: seen.headers[name] for name in headers}


def both_requests(tokentail, server, call_sdk, *arguments, env=None):
    """What the SDK sent, and what we did. The server refuses both, so that neither sends more."""
    with contextlib.suppress(Exception):
        call_sdk()
    (tokentail.folder / "prompts.jsonl").write_text(json.dumps({"messages": sdks.CONVERSATION}) + "\n")
    prompt = ["--prompt", sdks.QUESTION] if "completions" in arguments else ["--prompts", "prompts.jsonl"]
    tokentail.once(*arguments, *prompt, "--max-tokens", 8, env=env, code=3)
    theirs, ours = server.posts
    return theirs, ours


@pytest.fixture
def refuser(mock):
    return mock(reply(400, {"error": {"message": "no"}}))


@each_sdk
@each_way
def test_our_request_is_the_sdks(tokentail, refuser, api, streamed):
    model, stop = "gemini-2.5-flash" if api == "gemini" else MODEL, FINISHES[api][2] and "\n\n#"
    options = [
        "--api",
        api,
        "--model",
        model,
        *(["--stop", stop] if stop else []),
        *([] if streamed else ["--no-stream"]),
    ]
    ask = Ask(refuser.url, streamed, stop=stop, model=model)
    theirs, ours = both_requests(
        tokentail, refuser, lambda: SDKS[api](ask), refuser.url, *options, env={"TOKENTAIL_API_KEY": KEY}
    )
    # Bedrock's SDK signs, which test_services.py checks.
    headers = () if api in ("bedrock", "anthropic") else KEY_HEADERS
    if api == "anthropic":
        # It takes the key either way. Its SDK has lately moved on from the header that gateways know.
        assert (ours.headers["x-api-key"], theirs.headers["Authorization"]) == (KEY, f"Bearer {KEY}")
    assert essence(ours, headers) == essence(theirs, headers)
    assert bool(ours.headers["anthropic-version"]) == bool(theirs.headers["anthropic-version"])


def test_azure_is_asked_as_its_sdk_asks(tokentail, refuser):
    from openai import AzureOpenAI

    client = AzureOpenAI(azure_endpoint=refuser.url, api_key=KEY, api_version="2024-10-21", max_retries=0)
    env = {
        "AZURE_OPENAI_ENDPOINT": refuser.url + "/",
        "AZURE_OPENAI_API_KEY": KEY,
        "OPENAI_API_VERSION": "2024-10-21",
    }
    theirs, ours = both_requests(
        tokentail, refuser, lambda: sdks.chat(Ask("", model="mine"), client), "azure#mine", env=env
    )
    assert essence(ours, ["api-key"]) == essence(theirs, ["api-key"])


@pytest.mark.parametrize("by_token", [True, False], ids=["project", "api key"])
def test_vertex_is_asked_as_its_sdk_asks(tokentail, refuser, by_token):
    from google.oauth2.credentials import Credentials

    account = (
        {"project": "p-1", "location": "europe-west4", "credentials": Credentials(KEY)}
        if by_token
        else {"api_key": KEY}
    )
    env = (
        {
            "GOOGLE_CLOUD_PROJECT": "p-1",
            "GOOGLE_CLOUD_LOCATION": "europe-west4",
            "GOOGLE_OAUTH_ACCESS_TOKEN": KEY,
        }
        if by_token
        else {"GOOGLE_API_KEY": KEY}
    )
    ask = Ask(refuser.url, model="gemini-2.5-flash")
    theirs, ours = both_requests(
        tokentail,
        refuser,
        lambda: sdks.gemini(ask, vertexai=True, **account),
        f"vertex#{ask.model}",
        "--base-url",
        refuser.url,
        env=env,
    )
    assert essence(ours) == essence(theirs)


@pytest.mark.parametrize("name", ["groq", "cerebras"])
def test_a_service_with_an_sdk_of_its_own_gets_that_route_and_key(tokentail, refuser, name):
    from cerebras.cloud.sdk import Cerebras
    from groq import Groq

    options = {"base_url": refuser.url, "api_key": KEY, "max_retries": 0}
    client = Groq(**options) if name == "groq" else Cerebras(**options, warm_tcp_connection=False)
    env = {f"{name.upper()}_BASE_URL": refuser.url, f"{name.upper()}_API_KEY": KEY}
    theirs, ours = both_requests(
        tokentail,
        refuser,
        lambda: client.chat.completions.create(model="m", messages=sdks.CONVERSATION),
        f"{name}#m",
        env=env,
    )
    assert essence(ours)[::2] == essence(theirs)[::2]
