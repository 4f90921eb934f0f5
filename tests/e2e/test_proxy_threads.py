"""With several threads the proxy is still one proxy: one budget, one set of limits, one record."""

import json
import socket
import threading
import time

import mocks
import pytest
from client import PATIENCE_S, wait_for
from proxies import CHAT, HELLO

THREADS = ("--threads", 3)


def peers_of(front, count=3):
    """Open connections, which the threads take in turn."""
    peers = [front.connect() for _ in range(count)]
    for peer in peers:
        peer.connect()
    return peers


def ask(peers, **fields):
    for peer in peers:
        peer.request("POST", CHAT, json.dumps(HELLO | fields))


def test_connections_are_spread_evenly_and_each_thread_keeps_its_own_upstream_connection(mock, proxy):
    server = mock()
    front = proxy(server.url, *THREADS)
    for number, peer in enumerate(peers_of(front, 6)):
        front.post(peer=peer).read()
        front.log(number + 1)
    assert [seen.connection for seen in server.posts] == [1, 2, 3, 1, 2, 3]


def test_a_second_proxy_cannot_take_the_port(tokentail, mock, proxy):
    front = proxy(mock().url, *THREADS)
    second = tokentail("proxy", "--upstream", mock().url, "--port", front.port, *THREADS)
    assert (second.returncode, str(front.port) in second.stderr) == (2, True)


def test_all_threads_fill_one_log_one_page_and_one_set_of_run_files(tokentail, sim, proxy, tmp_path):
    front = proxy(sim("--ttft", "1ms", "--gap", "1ms").url, *THREADS, "--rotate-size", "20KB")
    load = ("--api", "openai", "--model", "sim", "--warmup", 0, "--no-watch", "--max-tokens", 5)
    # Prompts this long are read by other threads still.
    run = tokentail.run(front.url, *load, "-c", 9, "-n", 120, "--prompt", "word " * 4000)
    assert run.summary["requests"]["ok"] == 120
    assert sorted(line["request"] for line in front.log(120)) == list(range(120))
    counted = [line for line in front.get("/metrics").splitlines() if "ttft_seconds_count" in line]
    assert [line.split()[-1] for line in counted] == ["120"]
    assert "120 calls timed" in front.stop()
    parts = [json.loads(tokentail("show", path, "--json").stdout) for path in tmp_path.glob("calls-0.0*")]
    assert parts
    assert sum(part["requests"]["ok"] for part in parts) + len(front.lines("request")) == 120


def test_a_turn_goes_on_from_thread_to_thread(mock, proxy):
    front = proxy(mock([b"".join(mocks.answer())]).url, *THREADS)
    for peer in peers_of(front) * 20:
        front.post(headers={"X-Session-Id": "s"}, peer=peer).read()
    assert sorted((line["turn"], line["step"]) for line in front.log(60)) == [(0, step) for step in range(60)]


def test_the_threads_earn_hedges_together(mock, proxy):
    gate = threading.Event()
    first, second = mock([lambda: gate.wait(PATIENCE_S), *mocks.answer()]), mock()
    # No thread alone has the five requests that earn one.
    front = proxy(first.url, "--upstream", second.url, *THREADS, "--hedge", "20ms", "--hedge-cap", "20%")
    peers = peers_of(front, 6)
    ask(peers)
    wait_for(lambda: front.metric("hedges_total") + front.metric("hedges_capped_total") == 6)
    gate.set()
    assert [peer.getresponse().status for peer in peers] == [200] * 6
    assert front.metric("hedges_total") == 1


def test_the_limit_on_connections_is_of_all_threads(mock, proxy):
    front = proxy(mock().url, *THREADS, "--max-connections", 4)
    peers = peers_of(front, 6)
    assert [front.post(peer=peer).status for peer in peers] == [200] * 4 + [503] * 2


def test_an_upstream_that_another_thread_uses_is_not_idle(mock, proxy):
    gate = threading.Event()
    server = mock(lambda seen: [lambda: seen.body.get("waits") and gate.wait(PATIENCE_S), *mocks.answer()])
    front = proxy(server.url, *THREADS, "--keep-warm", "100ms")
    _, quick, slow = peers_of(front)
    ask([slow], waits=True)
    wait_for(lambda: server.posts)
    front.post({"model": "learnt"}, peer=quick).read()
    time.sleep(0.3)
    assert len(server.posts) == 2
    gate.set()
    wait_for(lambda: len(server.posts) > 2)
    assert server.posts[2].headers["User-Agent"] == "tokentail-keep-warm"


@pytest.mark.parametrize(("drain", "outcome"), [("1m", "ok"), ("50ms", "cancelled")])
def test_every_thread_drains(mock, proxy, drain, outcome):
    gate = threading.Event()
    server = mock(mocks.stream(mocks.token(), lambda: gate.wait(PATIENCE_S), mocks.finish()))
    front = proxy(server.url, *THREADS, "--drain", drain)
    # The listener's own thread has nothing to wait for.
    idle, *busy = peers_of(front)
    for peer in busy:
        front.post(peer=peer).readline()
    front.process.terminate()
    assert idle.sock.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", front.port))
    if outcome == "ok":
        gate.set()
    assert front.process.wait(PATIENCE_S) == 0
    gate.set()
    assert [line["outcome"] for line in front.log(2)] == [outcome] * 2
