"""One conversation in the words of each official SDK, and what that SDK makes of the reply."""

import json
from dataclasses import dataclass, field

KEY = "sk-test-0123456789abcdef"
MODEL = "vendor.model-v1:0"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
SYSTEM, QUESTION, RESULT, FOLLOW_UP = "Be brief.", 'Is "Tromsø" cold?', "-3 °C", "And tomorrow?"
ARGUMENTS = {"city": "Tromsø"}
CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": json.dumps(ARGUMENTS)}}
CONVERSATION = [
    {"role": "system", "content": SYSTEM},
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": RESULT},
    {"role": "user", "content": FOLLOW_UP},
]


@dataclass
class Ask:
    url: str
    streamed: bool = True
    cap: int = 8
    stop: str | None = None
    tools: bool = False
    shows_thoughts: bool = False
    model: str = MODEL
    schema: dict | None = None  # of the answer
    chosen: dict | None = None  # the schema of a second tool, "pick", which must be called


@dataclass
class Heard:
    text: str = ""
    thoughts: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    output_tokens: int | None = None


def given(**options):
    return {name: value for name, value in options.items() if value}


def tools_of(ask, word):
    """`word` puts a name and a schema in an API's form."""
    return [word("say", SCHEMA)] * ask.tools + [word("pick", ask.chosen)] * bool(ask.chosen)


def function(name, schema):
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def openai_client(ask):
    import openai

    # Strict: every reply is checked against the SDK's own types.
    return openai.OpenAI(
        base_url=ask.url + "/v1", api_key=KEY, max_retries=0, _strict_response_validation=True
    )


def chat(ask, client=None):
    options = {"model": ask.model, "messages": CONVERSATION, "max_tokens": ask.cap, "temperature": 0} | given(
        stop=ask.stop and [ask.stop],
        tools=tools_of(ask, function),
        tool_choice=ask.chosen and {"type": "function", "function": {"name": "pick"}},
        response_format=ask.schema
        and {"type": "json_schema", "json_schema": {"name": "a", "schema": ask.schema}},
    )
    completions = (client or openai_client(ask)).chat.completions
    if ask.streamed:
        with completions.stream(**options, stream_options={"include_usage": True}) as stream:
            for _ in stream:
                pass
            reply = stream.current_completion_snapshot
    else:
        reply = completions.create(**options, stream=False)
    choice = reply.choices[0]
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in choice.message.tool_calls or []]
    thoughts = getattr(choice.message, "reasoning_content", "")
    return Heard(
        choice.message.content or "", thoughts, calls, choice.finish_reason, reply.usage.completion_tokens
    )


def completions(ask):
    # Its type for a chunk wants a finish reason, which the service too sends only at the end.
    client = openai_client(ask).with_options(_extra_kwargs={"_strict_response_validation": not ask.streamed})
    reply = client.completions.create(
        model=ask.model,
        prompt=QUESTION,
        max_tokens=ask.cap,
        temperature=0,
        stream=ask.streamed,
        **given(stop=ask.stop and [ask.stop], stream_options=ask.streamed and {"include_usage": True}),
    )
    chunks = list(reply) if ask.streamed else [reply]
    choices = [choice for chunk in chunks for choice in chunk.choices]
    thoughts, _, text = "".join(choice.text for choice in choices).rpartition("</think>")
    return Heard(
        text,
        thoughts.removeprefix("<think>"),
        [],
        choices[-1].finish_reason,
        chunks[-1].usage.completion_tokens,
    )


def responses(ask):
    items = [
        {"type": "message", "role": "system", "content": SYSTEM},
        {"type": "message", "role": "user", "content": QUESTION},
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": RESULT},
        {"type": "message", "role": "user", "content": FOLLOW_UP},
    ]
    options = {
        "model": ask.model,
        "input": items,
        "max_output_tokens": ask.cap,
        "temperature": 0,
        "store": False,
    } | given(
        tools=tools_of(ask, lambda name, schema: {"type": "function", "name": name, "parameters": schema}),
        tool_choice=ask.chosen and {"type": "function", "name": "pick"},
        text=ask.schema and {"format": {"type": "json_schema", "name": "a", "schema": ask.schema}},
        reasoning=ask.shows_thoughts and {"summary": "auto"},
    )
    client = openai_client(ask)
    if ask.streamed:
        with client.responses.stream(**options) as stream:
            events = list(stream)
        if events[-1].type == "error":
            raise RuntimeError(events[-1].message)
        reply = events[-1].response
        assert [event.sequence_number for event in events] == list(range(len(events)))
        assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == reply.output_text
    else:
        reply = client.responses.create(**options, stream=False)
    thoughts = "".join(
        part.text for item in reply.output if item.type == "reasoning" for part in item.summary
    )
    calls = [(item.name, json.loads(item.arguments)) for item in reply.output if item.type == "function_call"]
    finish = reply.incomplete_details.reason if reply.incomplete_details else reply.status
    return Heard(reply.output_text, thoughts, calls, finish, reply.usage.output_tokens)


def anthropic(ask):
    from anthropic import Anthropic

    result = {"type": "tool_result", "tool_use_id": "c1", "content": RESULT}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "look", "input": ARGUMENTS}],
        },
        {"role": "user", "content": [result, {"type": "text", "text": FOLLOW_UP}]},
    ]
    if ask.tools and not ask.chosen:
        messages = messages[:1]
    options = {
        "model": ask.model,
        "max_tokens": ask.cap,
        "system": [{"type": "text", "text": SYSTEM}],
        "messages": messages,
    } | given(
        stop_sequences=ask.stop and [ask.stop],
        tools=tools_of(ask, lambda name, schema: {"name": name, "input_schema": schema}),
        tool_choice=ask.chosen and {"type": "tool", "name": "pick"},
        output_config=ask.schema and {"format": {"type": "json_schema", "schema": ask.schema}},
    )
    client = Anthropic(base_url=ask.url, api_key=KEY, max_retries=0, _strict_response_validation=True)
    if ask.streamed:
        with client.messages.stream(**options) as stream:
            reply = stream.get_final_message()
    else:
        reply = client.messages.create(**options, stream=False)
    text, thoughts = (
        "".join(getattr(b, kind) for b in reply.content if b.type == kind) for kind in ("text", "thinking")
    )
    calls = [(block.name, block.input) for block in reply.content if block.type == "tool_use"]
    return Heard(text, thoughts, calls, reply.stop_reason, reply.usage.output_tokens)


def gemini(ask, **account):
    from google import genai
    from google.genai import types

    result = types.Part.from_function_response(name="look", response={"output": RESULT})
    contents = [
        types.UserContent(QUESTION),
        types.ModelContent(types.Part.from_function_call(name="look", args=ARGUMENTS)),
        types.UserContent([result, FOLLOW_UP]),
    ]
    config = {"system_instruction": SYSTEM, "max_output_tokens": ask.cap, "temperature": 0} | given(
        stop_sequences=ask.stop and [ask.stop],
        tools=ask.tools
        and [
            {
                "function_declarations": tools_of(
                    ask, lambda name, schema: {"name": name, "parameters": schema}
                )
            }
        ],
        tool_config=ask.chosen
        and {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["pick"]}},
        response_mime_type=ask.schema and "application/json",
        response_schema=ask.schema,
        thinking_config=ask.shows_thoughts and {"include_thoughts": True},
    )
    options = {
        "model": ask.model,
        "contents": contents[:1] if ask.tools and not ask.chosen else contents,
        "config": config,
    }
    # Only v1beta has every model's name, so we ask there; the SDK's default is v1.
    http_options = {"base_url": ask.url} | given(api_version=not account and "v1beta")
    with genai.Client(**account or {"api_key": KEY}, http_options=http_options) as client:
        chunks = (
            list(client.models.generate_content_stream(**options))
            if ask.streamed
            else [client.models.generate_content(**options)]
        )
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    text, thoughts = (
        "".join(p.text or "" for p in parts if bool(p.thought) == kind) for kind in (False, True)
    )
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    usage = chunks[-1].usage_metadata
    tokens = usage.candidates_token_count + (usage.thoughts_token_count or 0)
    return Heard(text, thoughts, calls, chunks[-1].candidates[0].finish_reason.value, tokens)


def bedrock(ask):
    import boto3
    from botocore.config import Config

    result = {"toolResult": {"toolUseId": "c1", "content": [{"text": RESULT}]}}
    messages = [
        {"role": "user", "content": [{"text": QUESTION}]},
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "c1", "name": "look", "input": ARGUMENTS}}],
        },
        {"role": "user", "content": [result, {"text": FOLLOW_UP}]},
    ]
    options = {
        "modelId": ask.model,
        "system": [{"text": SYSTEM}],
        "messages": messages[:1] if ask.tools and not ask.chosen else messages,
        "inferenceConfig": {"maxTokens": ask.cap, "temperature": 0}
        | given(stopSequences=ask.stop and [ask.stop]),
    } | given(
        toolConfig=ask.tools
        and {
            "tools": tools_of(
                ask, lambda name, schema: {"toolSpec": {"name": name, "inputSchema": {"json": schema}}}
            )
        }
        | given(toolChoice=ask.chosen and {"tool": {"name": "pick"}}),
        outputConfig=ask.schema
        and {
            "textFormat": {
                "type": "json_schema",
                "structure": {"jsonSchema": {"schema": json.dumps(ask.schema)}},
            }
        },
    )
    # With credentials, a region and a fixed mode of defaults, it looks none up.
    config = Config(retries={"total_max_attempts": 1}, defaults_mode="legacy")
    client = boto3.client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=ask.url,
        aws_access_key_id="AKID",
        aws_secret_access_key=KEY,
        config=config,
    )
    if ask.streamed:
        events = list(client.converse_stream(**options)["stream"])
        assert "messageStart" in events[0]
        blocks = [e["contentBlockDelta"]["delta"] for e in events if "contentBlockDelta" in e]
        arguments = "".join(block["toolUse"]["input"] for block in blocks if "toolUse" in block)
        starts = [e["contentBlockStart"]["start"] for e in events if "contentBlockStart" in e]
        calls = [(start["toolUse"]["name"], json.loads(arguments)) for start in starts]
        reply = events[-2]["messageStop"] | events[-1]["metadata"]
    else:
        reply = client.converse(**options)
        blocks = reply["output"]["message"]["content"]
        calls = [
            (block["toolUse"]["name"], block["toolUse"]["input"]) for block in blocks if "toolUse" in block
        ]
    reasoning = [block["reasoningContent"] for block in blocks if "reasoningContent" in block]
    thoughts = "".join(piece.get("reasoningText", piece)["text"] for piece in reasoning)
    text = "".join(block.get("text", "") for block in blocks)
    return Heard(text, thoughts, calls, reply["stopReason"], reply["usage"]["outputTokens"])


def ollama(ask):
    from ollama import Client

    messages = [
        *CONVERSATION[:2],
        {"role": "assistant", "tool_calls": [{"function": {"name": "look", "arguments": ARGUMENTS}}]},
        {"role": "tool", "tool_name": "look", "content": RESULT},
        CONVERSATION[-1],
    ]
    reply = Client(ask.url, headers={"Authorization": f"Bearer {KEY}"}).chat(
        ask.model,
        messages,
        stream=ask.streamed,
        options={"num_predict": ask.cap, "temperature": 0} | given(stop=ask.stop and [ask.stop]),
        **given(tools=tools_of(ask, function), format=ask.schema),
    )
    chunks = list(reply) if ask.streamed else [reply]
    text, thoughts = (
        "".join(chunk.message.get(kind) or "" for chunk in chunks) for kind in ("content", "thinking")
    )
    calls = [
        (c.function.name, c.function.arguments) for chunk in chunks for c in chunk.message.tool_calls or []
    ]
    return Heard(text, thoughts, calls, chunks[-1].done_reason, chunks[-1].eval_count)


SDKS = {
    "openai": chat,
    "completions": completions,
    "responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock": bedrock,
    "ollama": ollama,
}
