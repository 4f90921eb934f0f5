"""`top` in a pipe and in a real terminal. The tests that capture are skipped without the right to."""

import json
import re
import shlex
import signal
import socket
import sys
import urllib.request
from pathlib import Path

import pytest
import test_live
from client import Run, wait_for
from mocks import reply

tmux = test_live.tmux


def may_capture():
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW).close()
    except (AttributeError, OSError):
        return False
    return True


captures = pytest.mark.skipif(not may_capture(), reason="needs the right to capture")
# As nobody, LeakSanitizer may not look at the process's threads.
AS_NOBODY = {"ASAN_OPTIONS": "detect_leaks=0"}


def start_top(tokentail, *arguments):
    top = tokentail.spawn("top", *arguments, "--interval", "100ms", env=AS_NOBODY)
    assert " server " in top.stdout.readline()
    return top


def test_with_no_capture_it_shows_counters_and_metrics_as_plain_lines(tokentail, sim):
    server = sim("--slots", 1, "--gap", "50ms")
    tokentail.start(server.url, "-c", 3, "--duration", "1m", "--warmup", 0)
    top = tokentail.spawn("top", server.url, "--no-capture", "--interval", "100ms")
    line = next(line for line in top.stdout if "queue=2" in line and "memory_bytes" in line)
    assert re.fullmatch(rf"\d\d:\d\d:\d\d server {server.url} queue=2 batch=1( \w+=[\d.]+)+\n", line)
    top.send_signal(signal.SIGINT)
    assert top.wait() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="the command is Linux's")
def test_without_the_right_it_prints_the_command_that_grants_it(tokentail, sim, binary):
    without = ["setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw"] if may_capture() else []
    tokentail.binary, *before = [*without, binary]
    result = tokentail(*before, "top", sim().url, "--duration", "200ms")
    assert result.returncode == 0 and " server " in result.stdout
    assert "sudo setcap cap_net_raw=ep " in result.stderr


def test_it_says_that_it_cannot_see_inside_tls(tokentail, mock, tls, pki):
    url = mock(tls=tls).url
    result = tokentail("top", url, "--cacert", pki / "ca.pem", "--duration", "100ms")
    assert "cannot see inside" in result.stderr and "tokentail proxy" in result.stderr


def test_bad_input_is_refused(tokentail, sim):
    url = sim().url
    for arguments, words in [((url, url), "given twice"), (("openai#m",), "tokentail")]:
        result = tokentail("top", *arguments, "--no-capture")
        assert result.returncode == 2 and words in result.stderr


@captures
def test_it_records_and_exports_what_a_client_saw_with_no_privilege_left(tokentail, sim, mock, tmp_path):
    server, collector = sim("--ttft", "20ms", "--gap", "5ms"), mock(reply(200, {}))
    top = start_top(tokentail, server.url, "-o", "top.jsonl", "--port", 0, "--otlp", collector.url)
    page = re.search(r"http\S+/metrics", top.stderr.readline())[0]
    for status in Path(f"/proc/{top.pid}/task").glob("*/status"):
        assert re.search(r"^CapPrm:\s0+$", status.read_text(), re.M)
        assert not re.search(r"^Uid:.*\s0\b", status.read_text(), re.M)
    client = tokentail.run(
        server.url, "--prompt", "my secret", "-c", 3, "-n", 9, "--warmup", 0, "--max-tokens", 8
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    wait_for(lambda: re.search(rb"tokentail_ttft_seconds_count\S* 9\n", opener.open(page).read()))
    top.send_signal(signal.SIGTERM)
    assert "secret" not in top.communicate()[0] + (tmp_path / "top.jsonl").read_text()
    seen = Run(None, tmp_path / "top.jsonl")
    counts = lambda run: sorted((len(r["chunks"]["after_due_us"]), r["output_tokens"]) for r in run.requests)  # noqa: E731
    assert counts(seen) == counts(client)
    assert {call.path for call in collector.seen} == {"/v1/traces", "/v1/metrics"}
    assert json.loads(tokentail("why", seen.path, "--json").stdout)["requests"]["ok"] == 9


@pytest.mark.parametrize("how", [pytest.param("", marks=captures), "--no-capture"])
def test_the_screen_has_keys_survives_a_resize_and_is_given_back(tokentail, binary, sim, tmux, tmp_path, how):
    servers = sim("--slots", 2, "--gap", "20ms", "--model", "alpha", "--ttft", "10ms"), sim()
    top = shlex.join([binary, "top", *(server.url for server in servers)])
    top = f"ASAN_OPTIONS=detect_leaks=0 NO_COLOR=1 {top} {how}"
    script = f"stty -g >before; {top}; stty -g >after; echo ended; sleep 60"
    tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", tmp_path, script)

    def shows(pattern):
        wait_for(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.M))

    shows("2 servers")
    tokentail.start(servers[0].url, "-c", 4, "--duration", "1m", "--max-tokens", 30)
    shows(rf"{servers[0].port} +2 +2 .* -$")
    assert "\033[" not in tmux("capture-pane", "-p", "-e")
    if not how:
        shows(r"^ 127.0.0.1:\d+ +alpha .* writing")
        shows(r"^ cause +queueing")
        tmux("send-keys", "e")
        shows("The main cause is queueing")
        tmux("send-keys", "e", "Tab", "Tab")
        shows("no request is open")
    for key, pattern in [
        ("s", r"sort \(TTFT\)"),
        ("p", "paused"),
        ("h", "choose a server"),
        ("h", "queue batch"),
    ]:
        tmux("send-keys", key)
        shows(pattern)
    tmux("resize-window", "-x", 120, "-y", 30)
    shows(r"^ server {40,}queue batch")
    tmux("send-keys", "q")
    shows("ended")
    assert "queue batch" not in tmux("capture-pane", "-p")
    assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()
    assert tmux("display-message", "-p", "#{cursor_flag}").strip() == "1"
