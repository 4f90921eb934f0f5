"""Standard data sets, batch files and traces: what is sent, and what is said of the rest."""

import json

import pytest

ANSWER = "The recorded answer, which is long enough to be kept."


def user(text):
    return {"role": "user", "content": text}


SYSTEM = {"role": "system", "content": "Be brief."}
ASSISTANT = {"role": "assistant", "content": ANSWER}
HI = [user("Hi")]
LAYOUTS = {
    "alpaca": ({"instruction": "Sort.", "input": "b a", "output": ANSWER}, [user("Sort.\n\nb a")]),
    "alpaca with its training text": (
        {"instruction": "Hi", "input": "", "output": ANSWER, "text": f"### Hi\n### {ANSWER}"},
        HI,
    ),
    "dolly": ({"Instruction": "Who?", "context": "Ann ran.", "response": ANSWER}, [user("Who?\n\nAnn ran.")]),
    "gsm8k": ({"question": "Hi", "answer": ANSWER}, HI),
    "math": ({"problem": "Hi", "solution": ANSWER}, HI),
    "humaneval": ({"task_id": "a/0", "prompt": "Hi", "canonical_solution": ANSWER}, HI),
    "longbench": ({"input": "Who?", "context": "Ann ran.", "answers": [ANSWER]}, [user("Ann ran.\n\nWho?")]),
    "mmlu": ({"question": "Which?", "choices": ["x", "y"], "answer": 1}, [user("Which?\n\nA. x\nB. y")]),
    "arc": ({"question": "Which?", "choices": {"text": ["x"], "label": ["A"]}}, [user("Which?\n\nA. x")]),
    "openorca": ({"system_prompt": "Be brief.", "question": "Hi", "response": ANSWER}, [SYSTEM, *HI]),
    "mt-bench": ({"question_id": 1, "turns": ["Hi", "More"]}, HI),
    "arena-hard": ({"turns": [{"content": "Hi"}]}, HI),
    "lmsys": (
        {"conversation": [user("Hi") | {"country": "x"}, ASSISTANT, user("More"), ASSISTANT]},
        [*HI, ASSISTANT, user("More")],
    ),
    "ultrachat": ({"prompt": "Hi", "messages": [SYSTEM, *HI, ASSISTANT, user("More")]}, [SYSTEM, *HI]),
    "sharegpt with roles": (
        {"conversations": [user("Why is the sky blue?"), ASSISTANT]},
        [user("Why is the sky blue?")],
    ),
    "lima": ({"conversations": ["Why is the sky blue?", ANSWER]}, [user("Why is the sky blue?")]),
    "openai batch": ({"custom_id": "1", "url": "/v1/chat/completions", "body": {"messages": HI}}, HI),
    "responses batch": (
        {
            "url": "/v1/responses",
            "body": {"instructions": "Be brief.", "input": "Hi", "text": {"format": {}}},
        },
        [SYSTEM, *HI],
    ),
    "anthropic batch": (
        {"params": {"system": [{"type": "text", "text": "Be brief."}], "messages": HI}},
        [SYSTEM, *HI],
    ),
    "gemini batch": (
        {
            "request": {
                "systemInstruction": {"parts": [{"text": "Be brief."}]},
                "contents": [{"parts": [{"text": "Hi"}]}],
            }
        },
        [SYSTEM, *HI],
    ),
    "a wrapped list": ({"canary": "x", "examples": [{"input": "Hi", "target": ANSWER}]}, HI),
    "the hub's rows": ({"rows": [{"row_idx": 0, "row": {"question": "Hi"}}]}, HI),
}


@pytest.fixture
def send(tokentail, mock):
    """Runs a file of rows or of text, and returns the messages of each request and what was said."""

    def run(content, *options, option="--prompts", code=0):
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        (tokentail.folder / "data").write_text(text)
        server = mock()
        done = tokentail("run", server.url, "-m", "m", option, "data", "--warmup", 0, "--no-watch", *options)
        assert done.returncode == code, done.stderr
        return [seen.body["messages"] for seen in server.posts], " ".join(done.stderr.split())

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_data_set_sends_its_question_and_not_its_answer(send, layout):
    row, messages = LAYOUTS[layout]
    assert send([row])[0] == [messages]


def test_a_prompt_that_was_put_together_names_every_key(send):
    _, said = send([{"instruction": "Sort.", "input": "b a", "output": ANSWER, "picture": "a.png"}])
    assert "made from: instruction, input" in said
    assert "not sent from data: output, picture" in said
    assert "made from: prompt, system" in send([{"prompt": "Hi", "system": "Be brief."}])[1]
    assert "note:" not in send([{"prompt": "Hi", "id": 1, "tools": [], "model": None}])[1]


def test_later_turns_are_the_files_own(send):
    rows = [{"turns": ["One", "Two", "Three"]}, {"turns": ["Alone"]}]
    assert "--turns adds the later ones" in send(rows)[1]
    sent, said = send(rows, "--turns", 2)
    assert [[message["content"] for message in messages[::2]] for messages in sent] == [
        ["One"],
        ["One", "Two"],
        ["Alone"],
    ]
    assert "later ones" not in said


SETTINGS = {"max_new_tokens": 7, "model_id": "other", "tools": [{"type": "web_search"}]}
ROW = {"timestamp": 0, "input_length": 40, "output_length": 5}


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ([{"prompt": "Hi"}, {"prompt": "Ho"} | SETTINGS], "--prompts"),
        ([{"body": {"messages": HI} | SETTINGS}], "--prompts"),
        ([{"prompts": ["Hi"]} | SETTINGS], "--prompts"),
        ([{"turns": [{"text": "Hi"} | SETTINGS]}], "--prompts"),
        ([{"question": "Hi", **dict.fromkeys("abcdefghijklmopqrs", 1)} | SETTINGS], "--prompts"),
        ([{"conversations": ["Why is the sky blue?", ANSWER]} | SETTINGS], "--prompts"),
        ("prompt,Max New Tokens,model_id,tools\nHi,7,other,x\n", "--prompts"),
        ([ROW | SETTINGS], "--trace"),
        ("Timestamp,Model ID,Request tokens,Response tokens,maxNewTokens,tools\n0,x,40,5,7,x\n", "--trace"),
    ],
)
def test_a_lines_settings_are_not_dropped_without_a_note(send, content, option):
    _, said = send(content, option=option)
    for note in ("max_new_tokens; --max-tokens", "model_id; --model", "tools; --extra"):
        assert f"not sent from data: {note}" in said


def test_messages_that_end_in_an_answer_are_sent_whole_with_a_note(send):
    sent, said = send([{"messages": [*HI, ASSISTANT]}])
    assert sent == [[*HI, ASSISTANT]]
    assert "answer ends 1 of the conversations" in said


@pytest.mark.parametrize(
    ("content", "option", "words"),
    [
        ([ROW], "--prompts", "give it to --trace"),
        ([{"prompt": "Hi"}], "--trace", "the keys are prompt"),
        (
            [{"url": "/v1/embeddings", "body": {"input": "Hi"}}],
            "--prompts",
            "/v1/embeddings, which generates no",
        ),
        ([{"data": [{"prompt": "Hi"}, {"title": "x"}]}], "--prompts", 'item 2 of "data"'),
        ([{"id": 1, "data": ["Hi", ANSWER]}], "--prompts", "its keys are id, data"),
        ([{"prompt": [1, 2]}], "--prompts", "token ids"),
        ([{"conversation": [ASSISTANT]}], "--prompts", "no text from a user"),
        ([{"instruction": "", "input": ""}], "--prompts", "the prompt is empty"),
        ('[{"instruction": "Sort.", "input": "b', "--prompts", "not valid JSON"),
        ([ROW | {"hash_ids": list(range(40))}], "--trace", "no block size"),
    ],
)
def test_a_file_is_refused_for_the_true_reason(send, content, option, words):
    sent, said = send(content, option=option, code=2)
    assert (sent, words in said) == ([], True), said


@pytest.mark.parametrize("size", [16, 64, 512])
def test_a_traces_blocks_are_as_long_as_its_ids_make_them(send, size):
    rows = [ROW | {"input_length": 4 * size - 3, "hash_ids": ids} for ids in ([1, 2, 3, 4], [1, 2, 5, 6])]
    sent, said = send(rows, option="--trace")
    first, second = (
        messages[0]["content"].replace(".", " .").replace(",", " ,").split() for messages in sent
    )
    shared = next(at for at, word in enumerate(first) if word != second[at])
    assert shared == pytest.approx(2 * size, abs=2)
    assert (f"hash_ids as {size} tokens" in said) == (size != 512)
