"""Streams that share a connection, and HTTP/2's own faults."""

import signal
import sys
import threading
import time

import h2_mock
import pytest
import test_transports
from client import PATIENCE_S, wait_for
from h2_mock import H2Mock, data, head
from mocks import finish, stream, token

daemon, nginx = test_transports.daemon, test_transports.nginx
SLOW_START = ("--ttft", "300ms", "--gap", "1ms", "--tokens", 5)


@pytest.fixture
def h2():
    started = []
    yield lambda answer: started.append(H2Mock(answer)) or started[-1]
    for server in started:
        server.listener.close()


def whole(stream_id):
    return head(stream_id) + data(stream_id, token() + token() + finish(), last=True)


@pytest.mark.parametrize(
    ("front", "more", "opened"),
    [("h2", "", 2), ("h2c", "", 2), ("h2", "http2_max_concurrent_streams 2;", 4), ("https", "", 8)],
)
def test_streams_share_connections_as_far_as_the_server_allows(tokentail, sim, nginx, front, more, opened):
    server = sim(*SLOW_START)
    run = tokentail.run(*nginx(server, front, more), "-c", 8, "-n", 16, "--multiplex", 4, "--warmup", 0)
    assert (run.summary["connections"]["opened"], run.summary["tokens"]["output"]) == (opened, 80)
    first_wave = sorted(server.truth(16), key=lambda line: line["received_us"])[:8]
    assert first_wave[-1]["received_us"] < min(line["written_us"][-1] for line in first_wave)


def test_a_goaway_of_nginx_loses_no_shared_stream(tokentail, sim, nginx):
    server = sim("--ttft", "5ms", "--gap", "1ms", "--tokens", 5)
    run = tokentail.run(*nginx(server, "h2", "keepalive_requests 7;"), "-c", 5, "-n", 60, "--multiplex", 5)
    assert run.summary["connections"]["opened"] >= 9
    assert len(server.truth(61)) == 61


def test_a_cut_or_a_hang_up_spares_the_other_streams(tokentail, sim, nginx):
    server = sim("--ttft", "5ms", "--gap", "2ms", "--fault", "cut,every=4")
    load = ("-c", 4, "-n", 24, "--multiplex", 4, "--warmup", 0, "--max-tokens", 20, "--cancel", "30%")
    run = tokentail.run(*nginx(server, "h2"), *load, "--cancel-after", 2, code=3)
    counts = run.summary["requests"]
    assert (run.summary["connections"]["opened"], set(run.errors)) == (1, {"connection-cut"})
    assert counts["ok"] == sum(line["outcome"] == "ok" for line in server.truth(24)) and counts["cancelled"]


@pytest.mark.parametrize("multiplex", [1, 3])
def test_bodies_far_over_both_windows_arrive_whole(tokentail, mock, nginx, multiplex):
    server = mock(stream(*[token("x" * 100000)] * 30, finish()))
    target = nginx(server, "h2", "client_max_body_size 0; client_body_buffer_size 8m;")
    run = tokentail.run(
        *target, "-c", 3, "-n", 3, "--warmup", 0, "--prompt-tokens", 200000, "--multiplex", multiplex
    )
    assert [sum(request["chunks"]["size_bytes"]) for request in run.requests] == [3000000] * 3
    sent = sorted(len(post.body["messages"][0]["content"]) for post in server.posts)
    assert sent == sorted(request["prompt_bytes"] for request in run.requests)


def test_a_slow_client_of_the_proxy_holds_up_no_stream_that_shares_its_connection(mock, nginx, proxy):
    piece = token("x" * 100000)
    server = mock(lambda seen: stream(*[piece] * seen.body["max_tokens"], finish()))
    front = proxy(*nginx(server, "h2"), "--multiplex", 4)
    slow = front.post({"max_tokens": 400}, peer=front.connect())
    wait_for(lambda: front.metric("slow_clients_total") == 1)
    assert front.post({"max_tokens": 1}).read() == piece + finish()
    assert slow.read() == piece * 400 + finish()


@pytest.mark.parametrize(
    "refusal",
    [lambda stream_id: h2_mock.reset(stream_id, h2_mock.REFUSED_STREAM), lambda _: h2_mock.go_away(0)],
)
def test_a_request_that_the_server_never_began_is_sent_again_but_not_for_ever(tokentail, h2, refusal):
    once = h2(lambda send, stream_id, number: send((refusal if number == 1 else whole)(stream_id)))
    assert tokentail.once(*once.target).summary["connections"]["resent"] == 1
    always = h2(lambda send, stream_id, number: send(refusal(stream_id)))
    assert (tokentail.once(*always.target, code=3).errors, always.count) == ({"connection-cut": 1}, 4)


def test_a_stream_that_is_reset_fails_and_is_not_sent_again(tokentail, h2):
    server = h2(lambda send, stream_id, number: send(h2_mock.reset(stream_id, h2_mock.INTERNAL_ERROR)))
    (error,) = tokentail.once(*server.target, code=3).summary["errors"]
    assert ("INTERNAL_ERROR" in error["message"], server.count) == (True, 1)


def test_a_server_that_speaks_no_http_2_is_named(tokentail, sim):
    (error,) = tokentail.once(sim().url, "--http", 2, "--api", "openai", "--model", "m", code=3).summary[
        "errors"
    ]
    assert "not HTTP/2" in error["message"]


def test_multiplexing_needs_http_2(tokentail, sim):
    assert "needs HTTP/2" in tokentail.run(sim().url, "--multiplex", 2, code=2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps TCP reads")
def test_a_chunk_that_took_another_streams_stamp_is_marked(tokentail, h2):
    opened, frozen, written = threading.Event(), threading.Event(), threading.Event()

    def answer(send, stream_id, number):
        send(head(stream_id))
        if number == 1:
            return
        opened.set()
        frozen.wait(PATIENCE_S)
        for each in (1, 3):
            send(data(each, token()))
            time.sleep(0.1)
        written.set()
        time.sleep(0.3)
        send(data(1, finish(), last=True) + data(3, finish(), last=True))

    run = tokentail.start(*h2(answer).target, "-c", 2, "-n", 2, "--multiplex", 2)
    assert opened.wait(PATIENCE_S)
    time.sleep(0.1)
    run.process.send_signal(signal.SIGSTOP)
    frozen.set()
    assert written.wait(PATIENCE_S)
    run.process.send_signal(signal.SIGCONT)
    first = min(run.finish().requests, key=lambda request: request["id"])
    assert first["chunks"]["merged"] == [0]
