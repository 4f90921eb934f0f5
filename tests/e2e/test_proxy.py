"""The proxy passes everything on as it is, records what it can decode, and holds to its limits."""

import http.client
import json
import resource
import signal
import socket
import statistics
import time

import anthropic
import mocks
import openai
import pytest
from client import wait_for
from proxies import CHAT, HELLO

APIS = [
    "openai",
    "completions",
    "responses",
    "anthropic",
    "gemini",
    "bedrock",
    "ollama",
    "llamacpp",
    "tgi",
    "triton",
]


def test_every_api_is_timed_as_the_sim_wrote_it(tokentail, sim, proxy):
    server = sim("--ttft", "30ms", "--gap", "5ms")
    front = proxy(server.url)
    for api in APIS:
        through = tokentail.once(front.url, "--api", api, "--model", f"m-{api}", "--max-tokens", 16)
        assert through.summary["timing"]["chunks"] == 16
    truth, lines = server.truth(len(APIS)), front.log(len(APIS))
    assert [(line["api"], line["outcome"], line["chunks"]) for line in lines] == [
        (api, "ok", 16) for api in APIS
    ]
    front.stop()
    origin_us = front.lines("tokentail-run")[0]["started_monotonic_us"]
    errors = [
        max(began - (at := origin_us + request["due_us"] + after), at - ended, 0)
        for request, true in zip(front.lines("request"), truth, strict=True)
        for after, began, ended in zip(
            request["chunks"]["after_due_us"], true["written_us"], true["returned_us"], strict=True
        )
    ]
    assert statistics.median(errors) <= 100
    groups = json.loads(tokentail("show", front.path, "--json").stdout)["groups"]
    assert [group["ttft_ms"]["p50"] for group in groups] == pytest.approx([line["ttft_ms"] for line in lines])


def test_the_sdks_get_the_same_answers_as_directly(sim, proxy):
    server = sim("--ttft", "1ms", "--gap", "1ms")
    front = proxy(f"{server.url}/v1")

    def answers(url):
        chat = openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0).chat.completions
        streamed = [c.choices[0].delta.content for c in chat.create(**HELLO, max_tokens=9) if c.choices]
        whole = chat.create(**HELLO | {"stream": False}, max_tokens=9).choices[0].message.content
        messages = anthropic.Anthropic(base_url=url, api_key="k", max_retries=0).messages
        with messages.stream(model="m", max_tokens=9, messages=HELLO["messages"]) as stream:
            return streamed, whole, list(stream.text_stream)

    assert answers(front.url) == answers(server.url)
    streamed, whole, _ = front.log(3)
    assert (streamed["streamed"], whole["streamed"], whole["output_tokens"]) == (True, False, 9)
    assert "ttlt_ms" in whole
    assert "ttft_ms" not in whole


@pytest.mark.parametrize("through_libcurl", [False, True])
def test_bytes_and_headers_pass_as_they_are(mock, proxy, tls, through_libcurl):
    blob = bytes(range(256)) * 1200
    head = b"HTTP/1.1 299 X\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n"
    head += b"Connection: X-Hop\r\nX-Hop: 1\r\nContent-Length: %d\r\n\r\n"

    def echo(seen):
        return [head % len(blob), *([] if seen.method == "HEAD" else [blob])]

    server = mock(echo, {"/base/v1/odd%2Fname": echo}, tls=tls if through_libcurl else None)
    front = proxy(f"{server.url}/base/v1", "--insecure")
    peer = front.connect()
    for method in ("GET", "HEAD", "PUT", "DELETE", "POST"):
        body = b'{"a":  1}' if method in ("PUT", "POST") else None
        peer.request(
            method, "/v1/odd%2Fname?x=1&key=k", body, {"Authorization": "Bearer own", "Accept-Encoding": "br"}
        )
        reply = peer.getresponse()
        assert (reply.status, reply.read()) == (299, b"" if method == "HEAD" else blob)
        assert (reply.headers.get_all("Set-Cookie"), reply.headers["X-Hop"]) == (["a", "b"], None)
        assert reply.headers["Content-Length"] == str(len(blob))
        seen = server.seen[-1]
        assert (seen.method, seen.path, seen.raw_body) == (
            method,
            "/base/v1/odd%2Fname?x=1&key=k",
            body or b"",
        )
        sent = {
            name.lower(): value for name, value in seen.headers.items() if name.lower() != "content-length"
        }
        assert sent == {
            "host": f"127.0.0.1:{server.port}",
            "authorization": "Bearer own",
            "accept-encoding": "br",
            "via": "1.1 tokentail",
        }
    assert len({seen.connection for seen in server.seen}) == 1
    assert front.metric("passed_requests_total") == 5


def test_each_chunk_goes_at_once_and_a_stream_that_cannot_be_decoded_passes(mock, proxy):
    got = []
    server = mock(mocks.stream(b"data: {odd\n\n", lambda: wait_for(lambda: got), b"more"))
    front = proxy(server.url)
    reply = front.post()
    got.append(reply.read1())
    assert (got[0], reply.read()) == (b"data: {odd\n\n", b"more")
    assert front.metric("passed_requests_total") == 1
    assert not front.lines("request")


def test_a_cut_upstream_is_a_cut_reply_and_a_dead_one_a_502(mock, proxy, closed_port):
    front = proxy(mock([mocks.STREAM_HEAD, mocks.chunk(mocks.token()), mocks.HANG_UP]).url)
    with pytest.raises(http.client.IncompleteRead):
        front.post().read()
    assert front.log(1)[0]["error_kind"] == "connection-cut"
    dead = proxy(f"http://127.0.0.1:{closed_port}")
    reply = dead.post()
    assert (reply.status, "cannot connect" in json.load(reply)["error"]["message"]) == (502, True)
    silent = proxy(mock([1.5]).url, "--timeout", "100ms")
    assert silent.post().status == 504


def test_a_client_that_hangs_up_cancels_its_request(sim, proxy):
    server = sim("--ttft", "1ms", "--gap", "50ms", "--tokens", 2000)
    front = proxy(server.url)
    peer = front.connect()
    reply = front.post(peer=peer)
    reply.read1()
    reply.close()
    peer.close()
    assert server.truth(1)[0]["outcome"] == "client-left"
    assert front.log(1)[0]["outcome"] == "cancelled"


@pytest.mark.parametrize("through_libcurl", [False, True])
def test_a_slow_client_holds_the_upstream_back_and_is_not_laid_to_the_model(
    tokentail, mock, proxy, tls, through_libcurl
):
    piece, sent = mocks.token("x" * 100000), []
    script = mocks.stream(*[piece, lambda: sent.append(1)] * 400, mocks.finish())
    front = proxy(mock(script, tls=tls if through_libcurl else None).url, "--insecure")
    reply = front.post()
    wait_for(lambda: front.metric("slow_clients_total"))
    time.sleep(0.3)
    assert len(sent) < 300
    assert reply.read() == piece * 400 + mocks.finish()
    line = front.log(1)[0]
    assert (line["slow_client"], "gap_max_ms" in line, "ttlt_ms" in line) == (True, False, False)
    wait_for(lambda: front.lines("request"))
    summary = json.loads(tokentail("show", front.path, "--json").stdout)
    assert (summary["ttlt_ms"], "slow-client" in {warning["id"] for warning in summary["warnings"]}) == (
        None,
        True,
    )


def test_no_prompt_answer_or_key_is_kept(mock, proxy):
    def quoting(seen):
        refusal = mocks.reply(
            400, {"error": {"message": f"bad {seen.raw_body} {seen.headers['Authorization']}"}}
        )
        return (
            refusal if len(server.posts) > 1 else mocks.stream(mocks.token("private-answer"), mocks.finish())
        )

    server = mock(quoting)
    front = proxy(server.url)
    ask = {"messages": [{"role": "user", "content": "private-prompt"}]}
    headers = {"Authorization": "Bearer private-key", "X-Session-Id": "private-user"}
    assert b"private-answer" in front.post(ask, headers, path=f"{CHAT}?key=private-key").read()
    assert b"private-prompt" in front.post(ask, headers).read()
    assert [line["outcome"] for line in front.log(2)] == ["ok", "failed"]
    pages = front.get("/metrics") + front.get("/tokentail/")
    assert "private" not in front.stop() + pages + front.path.read_text() + front.log_path.read_text()


def test_calls_of_one_trace_are_one_turn(tokentail, mock, proxy):
    call = mocks.event({"choices": [{"delta": {"tool_calls": [{"function": {"name": "look"}}]}}]})
    server = mock(
        lambda seen: (
            mocks.answer() if seen.body.get("last") else mocks.stream(call, mocks.finish("tool_calls"))
        )
    )
    front = proxy(server.url, "--turn-gap", "100ms")
    trace = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    for headers in (trace, {"X-Session-Id": "s"}, {"X-Session-Id": "s"}):
        for last in (False, False, True):
            time.sleep(0.12)
            front.post({"last": last}, headers).read()
    assert [(line["turn"], line["step"]) for line in front.log(9)] == [
        (t, s) for t in range(3) for s in range(3)
    ]
    assert server.posts[0].headers["traceparent"] == trace["traceparent"]
    front.stop()
    publish = json.loads(tokentail("show", front.path, "--json").stdout)["sessions"]["time_to_publish_ms"]
    assert (publish["n"], publish["min"] >= 240) == (3, True)
    assert "agent-steps" in tokentail("why", front.path).stdout


def test_a_broken_prefix_is_found_and_placed(tokentail, sim, proxy):
    front = proxy(sim("--ttft", "1ms", "--gap", "1ms", "--prefill-rate", 5000, "--prefix-cache", 100000).url)
    rules = " ".join(f"Rule {number} is to answer kindly." for number in range(150))
    for minute in range(5):
        system = f"You are the assistant of a shop. The time 10:0{minute}. {rules}"
        messages = [{"role": "system", "content": system}, {"role": "user", "content": "Hi"}]
        front.post({"messages": messages, "max_tokens": 3, "stream_options": {"include_usage": True}}).read()
    first, *later = front.log(5)
    assert "prefix_break" not in first
    assert {line["prefix_break"] for line in later} == {"about 42 bytes into the system prompt"}
    front.stop()
    causes = json.loads(tokentail("why", front.path, "--json").stdout)["causes"]
    assert any("first differ about 42 bytes into the system prompt" in cause["evidence"] for cause in causes)


def test_labels_are_bounded_and_stay_text(sim, proxy):
    front = proxy(sim("--ttft", "0", "--gap", "0").url)
    peer = front.connect()
    for number in range(80):
        front.post({"model": f'a"b\\\n{number}', "max_tokens": 3}, peer=peer).read()
    front.log(80)
    counts = [
        line for line in front.get("/metrics").splitlines() if line.startswith("tokentail_gap_seconds_count")
    ]
    assert len(counts) == 65
    assert counts[0].startswith('tokentail_gap_seconds_count{api="openai",model="a\\"b\\\\ 0"}')
    assert front.metric('ttft_seconds_count{api="openai",model="other"}') == 16


def test_the_page_shows_the_recent_calls(sim, proxy):
    front = proxy(sim("--ttft", "1ms", "--gap", "1ms").url)
    assert "No call has ended" in front.get("/tokentail/")
    for model in ("one", "</script>two", "one"):
        front.post({"model": model, "max_tokens": 4}).read()
    lines = front.log(3)
    data = front.get("/tokentail").partition('type="application/json">')[2].partition("</script>")[0]
    one, two = (group["summary"] for group in json.loads(data)["runs"][0]["groups"])
    assert (one["requests"]["ok"], two["ttft_ms"]["p50"]) == (2, pytest.approx(lines[1]["ttft_ms"]))
    # Each gives its place back.
    assert {front.raw("GET /tokentail/x HTTP/1.0\r\n\r\n")[9:12] for _ in range(34)} == {b"404"}


def test_files_rotate_and_each_opens_whole(tokentail, sim, proxy, tmp_path):
    front = proxy(sim("--ttft", "0", "--gap", "0").url, "--rotate-size", "1", "--keep", 2)
    for number in range(5):
        front.post({"max_tokens": 2}).read()
        wait_for(lambda number=number: f'"request","id":{number}' in front.text())
    assert json.loads(tokentail("show", front.path, "--json").stdout)["requests"]["ok"] == 1
    front.stop()
    files = sorted(tmp_path.glob("calls-*.0*.jsonl"))
    assert [path.name.split(".")[1] for path in files] == ["000003", "000004"]
    for path in [*files, front.path]:
        summary = json.loads(tokentail("show", path, "--json").stdout)
        assert (summary["requests"]["ok"], summary["warnings"]) == (1, [])
    summary = json.loads(tokentail("show", front.path, *files, "--json").stdout)
    assert (summary["requests"]["ok"], summary["warnings"]) == (3, [])


def test_a_budget_holds_whole_answers_only_to_the_limits_that_need_no_stream(tokentail, sim, proxy):
    front = proxy(sim("--ttft", "0", "--gap", "1ms").url)
    for streams in [True] * 6 + [False] * 6:
        front.post({"max_tokens": 2, "stream": streams}).read()
    front.stop()
    done = tokentail(
        "check", front.path, "--budget", "ttft.p50<1m,ttlt.p50<1m", "--allow-untrusted", "--json"
    )
    gates = [[gate["name"] for gate in group["gates"]] for group in json.loads(done.stdout)["groups"]]
    assert (done.returncode, gates) == (0, [["ttft.p50", "ttlt.p50"], ["ttlt.p50"]])
    assert "group 2 is not streamed" in done.stderr
    assert "X-Session-Id" in tokentail("check", front.path, "--budget", "publish.p50<1m").stdout


def test_a_full_disk_and_an_unread_log_delay_nothing(tokentail, sim, proxy):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    front = proxy(sim("--ttft", "0", "--gap", "0").url, "--log", "-", preexec_fn=small_disk)
    assert tokentail.run(front.url, "-n", 600, "--max-tokens", 2).summary["requests"]["ok"] == 600
    wait_for(lambda: front.metric("lost_records_total") > 500)
    assert "lost, since a disk" in front.stop()
    assert tokentail("show", front.path).returncode == 0


def test_sigterm_lets_streams_finish_and_takes_no_new_ones(mock, proxy):
    may_end = []
    front = proxy(mock(mocks.stream(mocks.token(), lambda: wait_for(lambda: may_end), mocks.finish())).url)
    idle, reply = socket.create_connection(("127.0.0.1", front.port)), front.post()
    front.process.send_signal(signal.SIGTERM)
    with idle:
        assert idle.recv(1) == b""
    may_end.append(True)
    assert reply.read() == mocks.token() + mocks.finish()
    assert front.process.wait(20) == 0
    assert [request["outcome"] for request in front.lines("request")] == ["ok"]

    stuck = proxy(mock(mocks.stream(mocks.token(), 5)).url, "--drain", "100ms")
    reply = stuck.post()
    stuck.stop()
    assert [request["outcome"] for request in stuck.lines("request")] == ["cancelled"]


POST = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"{POST}Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (f"{POST}Content-Length: 2\r\nContent-Length: 3\r\n\r\n{{}} ", 400),
        (f"{POST}Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (f"{POST}X: a\rContent-Length: 5\r\n\r\n", 400),
        (f"{POST}Host: other\r\n\r\n", 400),
        (f"{POST}X: {'a' * 70000}\r\n\r\n", 431),
        (f"{POST}Content-Length: 1001\r\n\r\n", 413),
        (f"{POST}Transfer-Encoding: chunked\r\n\r\n3e9\r\n{'a' * 1001}", 413),
        (f"{POST}Content-Length: 5\r\n\r\n{{", 408),
        ("GET http://127.0.0.1/ HTTP/1.1\r\n\r\n", 400),
        ("GET http://other.invalid/v1/models HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
        ("GET /v1/models HTTP/1.1\r\n\r\n", 400),
        ("GET /v1/models HTTP/1.1\r\nHost: localhost:1 2\r\n\r\n", 400),
        ("GET /v1/%2e%2e/admin HTTP/1.1\r\n\r\n", 400),
        ("GET /v1/models HTTP/1.1\r\nHost: rebound.example\r\n\r\n", 403),
        ("GET /v1/realtime HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", 501),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_request_reaches_no_upstream(mock, proxy, text, status):
    server = mock()
    front = proxy(server.url, "--max-body", 1000, "--idle-timeout", "300ms")
    assert front.raw(text).startswith(b"HTTP/1.1 %d " % status)
    assert not server.seen


def test_old_pipelined_chunked_and_expecting_clients_are_served(mock, proxy):
    front = proxy(mock().url)
    whole = mocks.token() * 3 + mocks.finish()
    assert front.raw(f"{POST.replace('1.1', '1.0')}Content-Length: 2\r\n\r\n{{}}").endswith(
        b"\r\n\r\n" + whole
    )
    first = f"{POST}Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{{\r\n1\r\n}}\r\n0\r\n\r\n"
    replies = front.raw(f"{first}{POST}Connection: close\r\nContent-Length: 2\r\n\r\n{{}}")
    assert replies.startswith(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200")
    assert replies.count(b"[DONE]") == 2


def test_an_absolute_target_via_and_every_connection_line_are_honoured(mock, proxy):
    hops = "Connection: X-One\r\nX-One: 1\r\nConnection: x-two\r\nX-Two: 2\r\nX-Kept: 3\r\n"
    server = mock(gets={"/v1/models": mocks.reply(200, {}, headers=hops)})
    front = proxy(server.url)
    ask = f"GET {front.url}/v1/models?a HTTP/1.1\r\nHost: ignored.invalid\r\nVia: 1.1 before\r\n"
    reply = front.raw(f"{ask}{hops}Connection: close\r\n\r\n")
    (seen,) = server.seen
    assert (seen.path, seen.headers["Host"]) == ("/v1/models?a", f"127.0.0.1:{server.port}")
    assert seen.headers.get_all("Via") == ["1.1 before", "1.1 tokentail"]
    assert [name for name in seen.headers if name.startswith("X-")] == ["X-Kept"]
    assert [line for line in reply.split(b"\r\n") if line.startswith(b"X-")] == [b"X-Kept: 3"]


def test_connections_past_the_limit_are_refused(mock, proxy):
    front = proxy(mock().url, "--max-connections", 2)
    peers = [front.connect() for _ in range(3)]
    assert [front.post(peer=peer).status for peer in peers] == [200, 200, 503]


def test_held_keys_are_kept_from_strangers_and_web_pages(tokentail, mock, proxy):
    server, token = mock(), "a-token-of-some-length"
    env = {"UP_KEY": "upstream-secret", "TOKEN": token}
    upstream = f"{server.url}#key-env=UP_KEY"
    refused = tokentail("proxy", "--upstream", upstream, "--host", "0.0.0.0", env=env)
    assert (refused.returncode, "--token-env" in refused.stderr) == (2, True)

    local = proxy(upstream, env=env)
    assert local.post(headers={"Origin": "https://page.example", "Content-Type": "text/plain"}).status == 403
    assert local.post(headers={"Sec-Fetch-Site": "cross-site"}).status == 403
    guarded = proxy(upstream, "--token-env", "TOKEN", env=env)
    assert guarded.post(headers={"Authorization": f"Bearer {token}x"}).status == 401
    assert [guarded.raw(f"GET {path} HTTP/1.0\r\n\r\n")[9:12] for path in ("/metrics", "/tokentail/")] == [
        b"401"
    ] * 2
    assert not server.seen

    assert "tokentail_connections" in guarded.get(
        "/metrics", {"Authorization": "Basic eDphLXRva2VuLW9mLXNvbWUtbGVuZ3Ro"}
    )
    guarded.post(headers={"Authorization": f"Bearer {token}"}).read()
    guarded.post(headers={"X-Api-Key": token}, path="/v1/messages").read()
    assert server.posts[0].headers["Authorization"] == "Bearer upstream-secret"
    assert server.posts[1].headers.get_all("X-Api-Key") == ["upstream-secret"]
    assert all(token not in str(seen.headers) for seen in server.seen)


HELD_KEY = "sk-held/by+the-proxy"


@pytest.mark.parametrize(
    "options", [[], ["--hedge", "1m"], ["--heartbeat", "1ms"]], ids=["plain", "held", "early"]
)
def test_an_upstream_that_quotes_a_held_key_does_not_give_it_away(mock, proxy, options):
    body = json.dumps({"error": {"message": f"Incorrect API key: {HELD_KEY}."}}).encode()
    head = f"HTTP/1.1 401 X\r\nX-Key: {HELD_KEY}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    server = mock([0.15, head, body[:-12], 0.02, body[-12:]])
    front = proxy(f"{server.url}#key-env=KEY", *options, env={"KEY": HELD_KEY})
    reply = front.post()
    text = reply.read().decode()
    assert ("Incorrect API key" in text, "sk-held" in text + str(reply.headers)) == (True, False)
    assert reply.status == 200 or text == body.decode().replace(HELD_KEY, "*" * len(HELD_KEY))


def test_a_reply_that_could_hide_a_held_key_is_withheld(mock, proxy):
    server = mock(gets={"/v1/models": mocks.reply(401, "packed", headers="Content-Encoding: gzip\r\n")})
    front = proxy(f"{server.url}#key-env=KEY", env={"KEY": HELD_KEY})
    assert "turn that compression off" in front.get("/v1/models", {"Accept-Encoding": "gzip"})
    assert server.seen[0].headers.get_all("Accept-Encoding") == ["identity"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "needs from 1 to 8 upstreams"),
        ("--upstream {url}/v1/chat/completions", "base URL"),
        ("--upstream {url}#key-env=sk-pasted-here", "is not set"),
        ("--upstream {url} --upstream {url}", "add --failover"),
        ("--upstream {url} --failover", "nowhere to go"),
        ("--upstream {url} --hedge soon", "--hedge cannot be 'soon'"),
        ("--upstream {url} --hedge-cap 5%", "beside --hedge"),
        ("--upstream {url} --port {port}", "its own upstream"),
    ],
)
def test_a_bad_set_up_is_refused(tokentail, closed_port, options, words):
    done = tokentail(
        "proxy", *options.format(url=f"http://127.0.0.1:{closed_port}", port=closed_port).split()
    )
    assert (done.returncode, words in done.stderr, "sk-pasted" in done.stderr) == (2, True, False)
