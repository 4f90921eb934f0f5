"""`tokentail.run` and `tokentail.load` in Python."""

import itertools
import json
from datetime import timedelta

import pandas
import pytest
from mocks import answer, reply
from wrapping import ROOT, package


@pytest.fixture(autouse=True)
def program(binary, monkeypatch, tmp_path):
    monkeypatch.setenv("TOKENTAIL", str(binary))
    monkeypatch.chdir(tmp_path)


def test_a_run_gives_its_summary_causes_and_rows(sim, tmp_path):
    server = sim("--ttft", "5ms", "--gap", "5ms", "--fault", "think=50")
    result = package.run(server.url, concurrency=3, requests=6, max_tokens=55, no_watch=True, timeout=30)
    assert result.summary["protocol"]["streams"] == 3
    assert "hidden-reasoning" in [cause["id"] for cause in result.causes]
    assert result.causes[0].keys() == package.Cause.__annotations__.keys()
    assert result.requests[0].keys() == package.Request.__annotations__.keys()
    frame = pandas.DataFrame(result.requests)
    measured = frame[~frame.warmup]
    assert measured.ttft_ms.median() == pytest.approx(result.summary["ttft_ms"]["p50"])
    assert measured.output_tokens.sum() == result.summary["tokens"]["output"]
    assert set(frame.source) == {server.url}
    assert result.path is None
    assert not list(tmp_path.glob("tokentail-*"))


def test_options_take_pythons_own_types_and_text_stays_text(mock):
    server = mock(answer())
    result = package.run(
        server.url,
        prompt="--json; $(x)",
        requests=1,
        warmup=0,
        extra={"top_k": 3},
        stop=["a", "b"],
        label={"commit": "abc"},
        timeout=timedelta(minutes=1),
        fixed_length=False,
        output="-kept.jsonl",
    )
    body = server.posts[0].body
    assert (body["messages"][0]["content"], body["top_k"], body["stop"]) == ("--json; $(x)", 3, ["a", "b"])
    assert result.summary["protocol"]["timeout_us"] == 60_000_000
    assert result.summary["protocol"]["labels"] == {"commit": "abc"}
    assert package.load(result.path).requests == result.requests


def test_failures_and_a_missed_slo_are_results(mock):
    server = mock(reply(500, {"error": "=broken"}))
    result = package.run(server.url, requests=5, warmup=0, slo="errors<=0")
    assert result.summary["verdict"] == "fail"
    assert {(row["outcome"], row["ttft_ms"], row["status"]) for row in result.requests} == {
        ("failed", None, 500)
    }


def test_bad_input_raises_the_commands_own_message():
    with pytest.raises(package.TokentailError, match="did you mean --max-tokens"):
        package.run("http://127.0.0.1:9", max_token=5)
    with pytest.raises(package.TokentailError, match=r"nowhere\.jsonl"):
        package.load("nowhere.jsonl")


def test_a_file_of_the_first_release_loads(tokentail):
    sample = ROOT / "tests/samples/run-v1.jsonl"
    result = package.load(sample)
    assert result.summary == json.loads(tokentail("show", sample, "--json").stdout)
    assert len(result.requests) == sample.read_text().count('"kind":"request"')


def test_prompts_may_be_any_iterable(mock):
    def sent(prompts, **options):
        server = mock(answer())
        package.run(server.url, prompts=prompts, warmup=0, api="openai", model="m", no_watch=True, **options)
        return [[message["content"] for message in post.body["messages"]] for post in server.posts]

    talk = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    assert sent(["{é\n", {"question": "Why?", "at": timedelta(1)}, talk]) == [
        ["{é\n"],
        ["Why?"],
        ["Be brief.", "Hi"],
    ]
    endless = (f"Say {number}" for number in itertools.count())
    assert (sent(endless, requests=2), next(endless)) == ([["Say 0"], ["Say 1"]], "Say 2")
    assert sent(pandas.DataFrame({"prompt": ["a", "b"], "score": [1, None]})) == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("prompts", "words"),
    [
        (itertools.repeat("word " * 100_000), "say how many to take with requests="),
        ({"train": ["a"]}, "one split"),
        (["a", 7], "prompt 2 is of type int"),
        ([], "holds no prompts"),
    ],
)
def test_what_is_no_list_of_prompts_is_refused(closed_port, prompts, words):
    with pytest.raises(package.TokentailError, match=words):
        package.run(f"http://127.0.0.1:{closed_port}", prompts=prompts)
