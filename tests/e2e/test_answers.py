"""A line's own settings, the checks on answers, and sessions that call tools for real."""

import json

import botocore.session
import botocore.validate
import ollama
import pytest
from anthropic.types import MessageCreateParams
from google.genai import types as gemini
from mocks import event, finish, reply, stream, token
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

OPENAI = ("--api", "openai", "--warmup", 0, "--no-watch")
SCHEMA = {"type": "object", "properties": {"zip": {"type": "integer"}, "city": {}}, "required": ["zip"]}
TOOL = {"type": "function", "function": {"name": "find", "description": "Finds.", "parameters": SCHEMA}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}


def lines(tokentail, *items):
    (tokentail.folder / "prompts.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    return "--prompts", "prompts.jsonl"


def says(text):
    return stream(token(text[:1]), token(text[1:]), finish())


def calls(name, arguments, call_id="call_1"):
    pieces = [{"id": call_id, "function": {"name": name}}, {"function": {"arguments": arguments}}]
    deltas = [{"choices": [{"delta": {"tool_calls": [piece | {"index": 0}]}}]} for piece in pieces]
    return stream(*map(event, deltas), finish("tool_calls"))


def asked(seen):
    return seen.body["messages"][-1]["content"]


def test_each_line_is_sent_with_its_own_settings_and_checked_against_them(tokentail, mock):
    answers = {"a": says('{"zip": "secret"}'), "b": calls("find", '{"zip": 1}'), "c": says("In Paris.")}
    server = mock(post=lambda seen: answers[asked(seen)])
    prompts = lines(
        tokentail,
        {"prompt": "a", "response_format": FORMAT, "max_tokens": 200},
        {"prompt": "b", "Tools": [{"name": "find", "description": "Finds.", "input_schema": SCHEMA}]},
        {"prompt": "c", "expected": "paris", "max_tokens": 5},
    )
    run = tokentail.run(server.url, *OPENAI, "--model", "m", *prompts)
    first, second, third = (post.body for post in server.posts)
    assert [body["max_tokens"] for body in (first, second, third)] == [200, 60, 5]
    assert first["response_format"] == FORMAT and second["tools"] == [TOOL]
    assert list(first["response_format"]["json_schema"]["schema"]["properties"]) == ["zip", "city"]
    assert not {"expected", "tools", "response_format"} & set(third)
    assert [request["validity"] for request in run.requests] == ["off-schema", "valid", "valid"]
    assert run.summary["answers"]["invalid"] == {"off-schema": 1}
    assert "secret" not in run.path.read_text() and "Paris" not in run.path.read_text()
    assert "2 of 3 valid · 1 not fitting the schema" in tokentail("show", run.path).stdout


def test_a_tables_columns_set_the_same_and_a_typed_cap_is_a_ceiling(tokentail, mock):
    server = mock(post=says("It is 4."))
    (tokentail.folder / "p.csv").write_bytes(
        b"\xef\xbb\xbfPrompt;Max tokens;Expected\r\na;9;4\r\nb;99;5\r\nc;;\r\n"
    )
    run = tokentail.run(server.url, *OPENAI, "--model", "m", "--prompts", "p.csv", "--max-tokens", 20)
    assert [post.body["max_tokens"] for post in server.posts] == [9, 20, 20]
    assert [request["validity"] for request in run.requests] == ["valid", "unexpected", "valid"]
    assert "--max-tokens also limits" in run.stderr


def test_lines_that_name_different_models_get_a_summary_each(tokentail, mock):
    server = mock()
    prompts = lines(tokentail, {"prompt": "a", "model": "x"}, {"prompt": "b"}, {"prompt": "c", "model": "x"})
    run = tokentail.run(server.url, *OPENAI, "--model", "m", *prompts)
    assert [post.body["model"] for post in server.posts] == ["x", "m", "x"]
    groups = run.summary["groups"]
    assert [(group["protocol"]["model"], group["requests"]["ok"]) for group in groups] == [("x", 2), ("m", 1)]


def test_a_model_on_every_line_is_only_the_default(tokentail, mock):
    server = mock()
    prompts = lines(tokentail, {"prompt": "a", "model": "x"})
    tokentail.run(server.url, *OPENAI, *prompts)
    assert "you chose another" in tokentail.run(server.url, *OPENAI, *prompts, "--model", "m").stderr
    assert [post.body["model"] for post in server.posts] == ["x", "m"]


@pytest.mark.parametrize(
    "setting",
    [{"max_tokens": "many"}, {"response_format": SCHEMA}, {"tools": [TOOL], "tool_choice": "often"}],
)
def test_a_bad_setting_is_refused_with_its_line(tokentail, mock, setting):
    prompts = lines(tokentail, {"prompt": "a"}, {"prompt": "b"} | setting)
    stderr = tokentail.run(mock().url, *OPENAI, "--model", "m", *prompts, code=2).stderr
    assert "line 2" in stderr and list(setting)[-1] in stderr


def test_a_format_among_the_extra_fields_is_checked_too(tokentail, mock):
    extra = json.dumps({"response_format": FORMAT})
    run = tokentail.run(mock(post=says("{}")).url, *OPENAI, "--model", "m", "-n", 2, "--extra", extra)
    assert run.summary["answers"]["invalid"] == {"off-schema": 2}


def typed(kind):
    """Pydantic checks a list only as it is walked, and drops the keys that it does not know."""

    def walk(value):
        if isinstance(value, dict):
            return {key: walk(member) for key, member in value.items()}
        return [walk(item) for item in value] if hasattr(value, "__next__") or type(value) is list else value

    def check(body):
        adapter = TypeAdapter(kind)
        assert walk(adapter.validate_python(body)) == body

    return check


def check_gemini(body):
    config = body["generationConfig"] | {"tools": body["tools"], "toolConfig": body["toolConfig"]}
    assert gemini.GenerateContentConfig(**config).max_output_tokens == 60


def check_bedrock(body):
    model = botocore.session.get_session().get_service_model("bedrock-runtime")
    botocore.validate.validate_parameters(
        body | {"modelId": "m"}, model.operation_model("Converse").input_shape
    )


def check_ollama(body):
    assert ollama._types.ChatRequest(**body).tools[0].function.name == "find"


SDKS = {
    "openai": typed(CompletionCreateParamsStreaming),
    "responses": typed(ResponseCreateParamsStreaming),
    "anthropic": typed(MessageCreateParams),
    "gemini": check_gemini,
    "bedrock": check_bedrock,
    "ollama": check_ollama,
}


@pytest.mark.parametrize("api", SDKS)
def test_the_apis_own_sdk_takes_our_tools_and_format(tokentail, mock, api):
    server = mock(post=reply(500, {}))
    line = {"prompt": "a", "tools": [TOOL], "tool_choice": {"name": "find"}, "response_format": FORMAT}
    tokentail.once(server.url, "--api", api, "--model", "m", *lines(tokentail, line), code=3)
    SDKS[api](server.posts[0].body)
    assert server.posts[0].raw_body.count(b"required") == 2


def test_a_session_sends_the_models_calls_back_with_a_result_each(tokentail, mock):
    replies = iter(
        [calls("search", '{"words":"tide"}', "one"), calls("search", '{"wo', ""), says("Done now.")]
    )
    server = mock(post=lambda seen: next(replies))
    run = tokentail.run(server.url, *OPENAI, "--model", "m", "-n", 1, "--steps", 3, "--tool-calls")
    bodies = [post.body for post in server.posts]
    SDKS["openai"](bodies[-1])
    assert [body["tool_choice"] for body in bodies] == ["required", "required", "none"]
    assert bodies[1]["messages"] == bodies[2]["messages"][:3] and bodies[0]["tools"] == bodies[2]["tools"]
    _, first, result, second, last = bodies[2]["messages"]
    assert first["tool_calls"][0]["function"] == {"name": "search", "arguments": '{"words":"tide"}'}
    assert (first["content"], result["role"], result["tool_call_id"]) == ("", "tool", "one")
    assert second["tool_calls"][0]["function"]["arguments"] == "{}"
    assert last["tool_call_id"] == second["tool_calls"][0]["id"] != ""
    assert [request["validity"] for request in run.requests] == ["valid", "bad-call", "valid"]


@pytest.fixture
def sums(tokentail, mock):
    """Prompts with known answers, a server that gets them right, and a faster one that gets half wrong."""
    prompts = lines(tokentail, *({"prompt": str(n), "expected": 2 * n} for n in range(70)))
    good = mock(post=lambda seen: [0.003, *says(f"= {2 * int(asked(seen))}")])
    bad = mock(post=lambda seen: says(f"= {2 * int(asked(seen)) + int(asked(seen)) % 2}"))
    return (*OPENAI, "--model", "m", *prompts), good, bad


def test_a_budget_gates_the_valid_share_and_compare_fails_the_faster_side(tokentail, sums):
    options, good, bad = sums
    base, new = (tokentail.run(server.url, *options).path for server in (good, bad))
    limits = ["valid>95%", "valid>=100%", "valid>99%"]
    assert [tokentail("check", base, "--budget", limit).returncode for limit in limits] == [0, 0, 4]
    assert [tokentail("check", new, "--budget", limit).returncode for limit in limits] == [1, 1, 1]
    compared = json.loads(tokentail("compare", base, new, "--json").stdout)
    assert compared["verdict"] == "fail" and "fewer valid answers" in compared["conclusion"]
    assert compared["differing_answers"] == {"pairs": 70, "count": 35, "share": 0.5}
    same = json.loads(tokentail("compare", new, new, "--json").stdout)
    assert [row["verdict"] for row in same["metrics"] if row["metric"] == "valid"] == ["pass"]


def test_tune_does_not_pick_a_faster_setting_that_breaks_answers(tokentail, mock, sums):
    options, good, bad = sums
    server = mock(post=lambda seen: (good if seen.body["care"] else bad).post(seen))
    tuned = tokentail(
        "tune",
        server.url,
        *options,
        "-n",
        20,
        "--rounds",
        2,
        "--vary",
        "care=1,0",
        "--extra",
        "care={care}",
        "--json",
    )
    tuning = json.loads(tuned.stdout or tuned.stderr)["tuning"]
    assert tuning["best"] == {"care": "1"}
    assert tuning["candidates"][1]["breaks_answers"]
    assert tuning["candidates"][1]["differing_answers"]["share"] == 0.5


def test_a_long_answer_of_the_sim_is_no_loop(tokentail, sim):
    run = tokentail.once(sim("--ttft", "0ms", "--gap", "0ms").url, "--max-tokens", 3000)
    assert run.summary["answers"]["valid"] == 1


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic", "gemini", "bedrock"])
def test_a_session_of_tool_calls_is_valid_on_the_sim(tokentail, sim, api):
    url = sim("--ttft", "0ms", "--gap", "0ms").url
    run = tokentail.run(
        url, "--api", api, "--model", "m", "--warmup", 0, "-n", 1, "--steps", 3, "--tool-calls"
    )
    assert [(each["validity"], each.get("publishes", False)) for each in run.requests] == [
        ("valid", False),
        ("valid", False),
        ("valid", True),
    ]


@pytest.mark.parametrize("api", [*SDKS, "completions", "llamacpp", "tgi"])
def test_the_sim_fits_a_format_and_a_tool_in_each_api(tokentail, sim, api):
    asks = [{"prompt": "a", "response_format": FORMAT}]
    if api in SDKS:
        asks.append({"prompt": "b", "tools": [TOOL], "expected": {"tool": "find"}})
    url = sim("--ttft", "0ms", "--gap", "0ms").url
    run = tokentail.run(url, "--api", api, "--model", "m", "--warmup", 0, "-n", 2, *lines(tokentail, *asks))
    assert [each["validity"] for each in run.requests] == ["valid"] * 2


def test_the_sims_cache_counts_tools_and_misses_when_they_change(tokentail, sim):
    server = sim("--ttft", "0ms", "--gap", "0ms", "--prefix-cache", 10000)
    tools = [[TOOL], [TOOL], [{"name": "other"}, TOOL], []]
    asks = [{"prompt": "word " * 50} | ({"tools": each} if each else {}) for each in tools]
    tokentail.run(server.url, *OPENAI, "--model", "m", "-n", 4, *lines(tokentail, *asks))
    truth = server.truth(4)
    assert [line["cached_tokens"] > 50 for line in truth] == [False, True, False, False]
    assert truth[2]["prompt_tokens"] > truth[0]["prompt_tokens"] > truth[3]["prompt_tokens"] == 50
