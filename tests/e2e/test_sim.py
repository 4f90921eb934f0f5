"""`tokentail sim` as its clients see it. Times are checked only in the direction that load cannot bend."""

import http.client
import json
import resource
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

FAST = ("--ttft", "0", "--gap", "0")
PATHS = {"openai": "/v1/chat/completions", "ollama": "/api/chat", "llamacpp": "/completion"}
PROMPT = "Why wait, then?"
PROMPT_TOKENS = 5
MIB = 1 << 20
each_api = pytest.mark.parametrize("api", PATHS)


def body_for(api, cap=5, **extra):
    messages = [{"role": "user", "content": PROMPT}]
    fields = {
        "openai": {"messages": messages, "max_tokens": cap},
        "ollama": {"messages": messages, "options": {"num_predict": cap}},
        "llamacpp": {"prompt": PROMPT, "n_predict": cap},
    }
    return json.dumps({"model": "any", "stream": True} | fields[api] | extra)


def connect(server, host="127.0.0.1"):
    return closing(http.client.HTTPConnection(host, server.port, timeout=20))


def fetch(server, method, path, body=None, headers=None):
    with connect(server) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        assert response.headers["Server"].startswith("tokentail-sim/")
        return response, response.read()


def generate(server, api, cap=5, **extra):
    return fetch(server, "POST", PATHS[api], body_for(api, cap, **extra))


def events_of(data):
    lines = [line.removeprefix(b"data: ") for line in data.splitlines()]
    return [json.loads(line) for line in lines if line not in (b"", b"[DONE]")]


def stream(server, api, cap=5, **extra):
    response, data = generate(server, api, cap, **extra)
    assert response.status == 200
    return events_of(data)


def text_of(event):
    for choice in event.get("choices", []):
        return choice.get("delta", choice.get("message")).get("content", "")
    return event.get("message", event).get("content", "")


def texts_of(events):
    return [text for event in events if (text := text_of(event))]


def raw_socket(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def raw_request(api="openai", cap=5, version="1.1", headers=""):
    body = body_for(api, cap)
    return f"POST {PATHS[api]} HTTP/{version}\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def exchange(server, data):
    with raw_socket(server) as client, client.makefile("rb") as reader:
        client.sendall(data)
        return reader.read()


def run_sim(binary, *options):
    command = [binary, "sim", *map(str, options)]
    return subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)


@each_api
def test_streamed_and_whole_answers_hold_the_same_words(sim, api):
    server = sim(*FAST)
    assert texts_of(stream(server, api, 3)) == ["This", " answer", " comes"]
    assert texts_of(stream(server, api, 3, stream=False)) == ["This answer comes"]
    assert [line["tokens"] for line in server.truth(2)] == [[1, 1, 1], [3]]


def test_openai_sends_usage_only_when_asked(sim):
    server = sim(*FAST)
    _, data = generate(server, "openai")
    assert b"usage" not in data
    assert data.endswith(b"\n\ndata: [DONE]\n\n")
    *_, finish, last = stream(
        server, "openai", max_completion_tokens=7, stream_options={"include_usage": True}
    )
    assert (finish["choices"][0]["finish_reason"], finish["usage"], last["choices"]) == ("length", None, [])
    assert (last["usage"]["prompt_tokens"], last["usage"]["completion_tokens"]) == (PROMPT_TOKENS, 7)


def test_an_answer_ends_at_its_own_length_unless_held(sim):
    server = sim(*FAST, "--tokens", "3")
    assert stream(server, "openai")[-1]["choices"][0]["finish_reason"] == "stop"
    assert stream(server, "llamacpp")[-1]["stop_type"] == "eos"
    assert stream(server, "ollama", ignore_eos=True)[-1]["done_reason"] == "stop"
    assert stream(server, "llamacpp", ignore_eos=True)[-1]["stop_type"] == "limit"
    stream(server, "openai", ignore_eos=True)
    stream(server, "openai", min_tokens=4)
    assert [line["output_tokens"] for line in server.truth(6)] == [3, 3, 3, 5, 5, 4]


def test_server_timings_fit_inside_the_truth(sim):
    server = sim("--ttft", "30ms", "--gap", "5ms")
    timings, done = stream(server, "llamacpp")[-1]["timings"], stream(server, "ollama")[-1]
    assert (timings["prompt_n"], timings["predicted_n"]) == (PROMPT_TOKENS, 5)
    assert (done["prompt_eval_count"], done["eval_count"]) == (PROMPT_TOKENS, 5)
    reported_us = [
        (round(timings["prompt_ms"] * 1000), round(timings["predicted_ms"] * 1000)),
        (done["prompt_eval_duration"] // 1000, done["eval_duration"] // 1000),
    ]
    for (prompt_us, decode_us), line in zip(reported_us, server.truth(2), strict=True):
        assert 30_000 <= prompt_us <= line["written_us"][0] - line["received_us"]
        assert 50_000 <= prompt_us + decode_us <= line["written_us"][-1] - line["received_us"]


def test_the_truth_log_shows_that_no_token_left_early(sim):
    server = sim("--ttft", "20ms", "--gap", "2ms", "--fault", "stall=50ms,at=3")
    fetch(server, "POST", PATHS["ollama"], body_for("ollama", 4), {"X-Request-Id": 'a"-7'})
    stream(server, "openai")
    line, unnamed = server.truth(2)
    written, returned, received = line.pop("written_us"), line.pop("returned_us"), line.pop("received_us")
    assert line == {
        "request": 1,
        "id": 'a"-7',
        "api": "ollama",
        "outcome": "ok",
        "prompt_tokens": PROMPT_TOKENS,
        "output_tokens": 4,
        "tokens": [1, 1, 1, 1],
    }
    assert (unnamed["request"], unnamed["id"]) == (2, None)
    assert all(
        at - received >= due for at, due in zip(written, [20_000, 22_000, 74_000, 76_000], strict=True)
    )
    stamps = [stamp for pair in zip(written, returned, strict=True) for stamp in pair]
    assert len(stamps) == 8
    assert stamps == sorted(stamps)
    assert stamps[-1] <= time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1000


@each_api
def test_an_error_comes_inside_a_200(sim, api):
    server = sim(*FAST, "--fault", "error,at=3")
    events = stream(server, api)
    assert len(texts_of(events)) == 2
    assert isinstance(events[-1]["error"], str if api == "ollama" else dict)
    assert generate(server, api, stream=False)[0].status == 500
    assert [(line["outcome"], line["output_tokens"]) for line in server.truth(2)] == [
        ("error", 2),
        ("error", 0),
    ]


def test_a_cut_leaves_the_body_unfinished(sim):
    server = sim(*FAST, "--fault", "cut,at=4")
    with pytest.raises(http.client.IncompleteRead) as cut:
        generate(server, "openai")
    assert len(events_of(cut.value.partial)) == 3
    assert server.truth(1)[0]["outcome"] == "cut"


def test_refusals_hit_every_nth_generating_request(sim):
    server = sim(*FAST, "--fault", "429,every=2,retry-after=1.5s", "--fault", "status=500,every=3")
    fetch(server, "GET", "/health")
    replies = [generate(server, "openai")[0] for _ in range(4)]
    assert [reply.status for reply in replies] == [200, 429, 500, 429]
    assert [reply.headers["Retry-After"] for reply in replies] == [None, "2", None, "2"]
    assert [line["outcome"] for line in server.truth(4)] == ["ok", "refused", "refused", "refused"]


@each_api
def test_an_early_role_comes_before_the_wait_and_is_no_output(sim, api):
    server = sim("--ttft", "1h", "--fault", "early-role")
    with connect(server) as connection:
        connection.request("POST", PATHS[api], body_for(api))
        [event] = events_of(connection.getresponse().readline())
    assert text_of(event) == ""
    [line] = server.truth(1)
    assert (line["outcome"], line["written_us"]) == ("client-left", [])


def test_chunks_can_hold_several_tokens_or_share_a_write(sim):
    server = sim("--ttft", "0", "--gap", "1ms", "--fault", "tokens-per-chunk=2", "--fault", "buffer=4ms")
    assert texts_of(stream(server, "openai", 7))[:2] == ["This answer", " comes from"]
    [line] = server.truth(1)
    assert line["tokens"] == [2, 2, 2, 1]
    first, second, third, fourth = line["written_us"]
    assert first == second <= third == fourth


def test_each_api_marks_reasoning_its_own_way(sim):
    server = sim(*FAST, "--fault", "think=2")
    *events, last = stream(server, "openai", 3, stream_options={"include_usage": True})
    assert [event["choices"][0]["delta"].get("reasoning_content") for event in events[:3]] == [
        "Let",
        " me",
        None,
    ]
    assert last["usage"]["completion_tokens_details"]["reasoning_tokens"] == 2
    assert stream(server, "ollama", 3)[1]["message"] == {
        "role": "assistant",
        "content": "",
        "thinking": " me",
    }
    assert len(texts_of(stream(server, "ollama", 3, think=False))) == 3
    assert texts_of(stream(server, "llamacpp", 3)) == ["<think>Let", " me</think>", "This"]


def test_it_says_what_it_serves(sim):
    server = sim("--model", 'tiny"1')
    [model] = json.loads(fetch(server, "GET", "/v1/models?x=1")[1])["data"]
    assert (model["id"], model["owned_by"]) == ('tiny"1', "tokentail")
    assert json.loads(fetch(server, "GET", "/api/tags")[1])["models"][0]["name"] == 'tiny"1'
    assert json.loads(fetch(server, "GET", "/health")[1]) == {"status": "ok"}
    response, data = fetch(server, "GET", "/api/version")
    assert response.headers["Server"] == "tokentail-sim/" + json.loads(data)["version"]
    assert exchange(server, b"HEAD /health HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\n")


def test_a_browser_may_call_it(sim):
    server = sim(*FAST)
    asked = {"Access-Control-Request-Headers": "authorization, x-id"}
    response, _ = fetch(server, "OPTIONS", PATHS["openai"], headers=asked)
    assert (response.status, response.headers["Access-Control-Allow-Headers"]) == (204, "authorization, x-id")
    assert generate(server, "openai")[0].headers["Access-Control-Allow-Origin"] == "*"


@each_api
def test_bad_requests_get_errors_in_the_apis_shape(sim, api):
    server = sim(*FAST)
    for body in ("", "{", "[]", "{}", "[" * 200, b"\xff\x00", body_for(api, "ten"), body_for(api, 1.5)):
        response, data = fetch(server, "POST", PATHS[api], body)
        error = json.loads(data)["error"]
        assert response.status == 400
        assert isinstance(error if api == "ollama" else error["message"], str)
    assert fetch(server, "GET", PATHS[api])[0].status == 405
    assert fetch(server, "POST", PATHS[api] + "x", "{}")[0].status == 404


def test_one_connection_carries_requests_sent_ahead(sim):
    server = sim("--ttft", "5ms", "--gap", "0")
    pages = b"GET /health HTTP/1.1\r\n\r\n" * 6000
    data = exchange(server, raw_request() + pages + raw_request("ollama", headers="Connection: close\r\n"))
    assert data.count(b"HTTP/1.1 200 OK") == 6002
    assert [line["api"] for line in server.truth(2)] == ["openai", "ollama"]


def test_http_1_0_gets_a_stream_that_the_close_ends(sim):
    head, body = exchange(sim(*FAST), raw_request(version="1.0")).split(b"\r\n\r\n")
    assert b"chunked" not in head
    assert len(texts_of(events_of(body))) == 5


def test_the_wait_counts_from_the_end_of_a_body_that_was_invited(sim):
    server = sim(*FAST)
    head, body = raw_request(headers="Expect: 100-continue\r\nConnection: close\r\n").split(b"\r\n\r\n")
    with raw_socket(server) as client, client.makefile("rb") as reader:
        client.sendall(head + b"\r\n\r\n")
        assert reader.readline() == b"HTTP/1.1 100 Continue\r\n"
        sent_us = time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1000
        client.sendall(body)
        assert b"[DONE]" in reader.read()
    assert server.truth(1)[0]["received_us"] >= sent_us


def test_nonsense_is_turned_away_and_harms_no_one_else(sim):
    server = sim(*FAST)
    for nonsense in (
        b"\x16\x03\x01\x00\r\n\r\n",
        b"a" * MIB,
        raw_request(headers="Transfer-Encoding: chunked\r\n"),
    ):
        assert exchange(server, nonsense).startswith(b"HTTP/1.1 400 ")
    assert len(texts_of(stream(server, "openai"))) == 5


def test_the_body_limit_holds_from_both_sides(sim):
    server = sim(*FAST)
    largest = body_for("openai").ljust(32 * MIB).encode()
    assert fetch(server, "POST", PATHS["openai"], largest)[0].status == 200
    assert fetch(server, "POST", PATHS["openai"], iter([largest, b" "]))[0].status == 413
    announced = b"POST /api/chat HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (32 * MIB + 1)
    assert exchange(server, announced).startswith(b"HTTP/1.1 413 ")


def test_a_client_that_does_not_read_holds_up_only_its_own_answer(sim):
    server = sim(*FAST)
    with raw_socket(server) as stuck:
        stuck.sendall(raw_request(cap=1_000_000))
        stuck.recv(1)
        assert len(texts_of(stream(server, "ollama"))) == 5
    left = server.truth(2)[1]
    assert left["outcome"] == "client-left"
    assert left["output_tokens"] < 1_000_000


def test_a_slow_reader_loses_nothing(sim):
    server = sim(*FAST, "--fault", "buffer=1ms")
    with connect(server) as connection:
        connection.request("POST", PATHS["openai"], body_for("openai", 50_000))
        time.sleep(0.5)  # long enough, as a rule, for the socket's buffers to fill
        assert connection.getresponse().read().count(b'"content"') == 50_000
    assert len(server.truth(1)[0]["written_us"]) == 50_000


def test_it_raises_its_file_limit_and_serves_on_past_it(sim):
    server = sim(
        *FAST, stderr=subprocess.PIPE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 48))
    )
    with server.process.stderr, ExitStack() as stack:
        clients = [stack.enter_context(raw_socket(server)) for _ in range(80)]
        assert "new connections must wait" in server.process.stderr.readline()
        assert "now 48" in server.process.stderr.readline()
        for client in clients:
            client.sendall(raw_request())
            assert client.recv(12) == b"HTTP/1.1 200"
            client.close()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_whole_truth_log(sim, number):
    server = sim("--ttft", "0", "--gap", "1h")
    with connect(server) as connection:
        connection.request("POST", PATHS["openai"], body_for("openai"))
        connection.getresponse().readline()
        server.process.send_signal(number)
        assert server.process.wait(20) == 0
    assert [(line["outcome"], line["output_tokens"]) for line in server.truth(0)] == [("cut", 1)]


def test_it_listens_on_ipv6(sim):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server = sim("--host", "::1")
    assert server.url == f"http://[::1]:{server.port}"
    with connect(server, "::1") as connection:
        connection.request("GET", "/health")
        assert connection.getresponse().status == 200


def test_a_truth_log_is_overwritten_only_when_empty_or_forced(binary, sim, tmp_path):
    path = tmp_path / "truth.jsonl"
    path.touch()
    assert sim("--truth", path).url.startswith("http://127.0.0.1:")
    path.write_text("kept\n")
    result = run_sim(binary, "--port", 0, "--truth", path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--force" in result.stderr
    taken = run_sim(binary, "--port", sim().port, "--truth", path, "--force")
    assert (taken.returncode, path.read_text()) == (2, "kept\n")
    assert "another --port" in taken.stderr
    sim("--truth", path, "--force")
    assert path.read_text() == ""


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fault", "stal"], "did you mean stall?"),
        (["--fault", "stall=400"], "stall[=400ms]"),
        (["--fault", "stall"] * 33, "at most 32"),
        (["--gap", "2h"], "at most 1h"),
        (["--port", "65536"], "65,535"),
    ],
)
def test_bad_options_are_explained(binary, options, words):
    result = run_sim(binary, "--port", 0, *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
