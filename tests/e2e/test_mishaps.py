"""What befalls a command in mid-run: signals, freezes, lost streams, few files, and a file that others touch.

bench/shake_days.py tries every command against every such mishap.
"""

import json
import os
import resource
import shlex
import signal
import sys
import threading

import pytest
from client import PATIENCE_S, Run, wait_for
from mocks import answer, finish, reply, stream, token

BRISK = ("--ttft", "2ms", "--gap", "1ms")
ENDLESS = ("--duration", "1m", "--max-tokens", 3, "--warmup", 0)


def under_way(run):
    wait_for(lambda: run.requests)
    return run


def fill(fd):
    os.set_blocking(fd, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(fd, b"\n" * 4096)
    os.set_blocking(fd, True)


@pytest.fixture
def stuck_pipe(tmp_path):
    """The path of a FIFO whose reader reads nothing, and a descriptor by which to fill it."""
    path = tmp_path / "pipe"
    os.mkfifo(path)
    fd = os.open(path, os.O_RDWR)
    yield path, fd
    os.close(fd)


@pytest.mark.parametrize("signals", [[signal.SIGHUP], [signal.SIGTERM, signal.SIGINT]], ids=["hup", "echo"])
def test_a_hang_up_or_a_doubled_signal_ends_the_run_in_order(tokentail, sim, signals):
    run = under_way(
        tokentail.start(
            sim(*BRISK).url,
            *ENDLESS,
            *("-c", 2, "--threads", 2),
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
    )
    run.process.send_signal(signal.SIGSTOP)
    for number in [*signals, signal.SIGCONT]:
        run.process.send_signal(number)
    assert "interrupted" in run.finish().warnings


def test_nohup_is_honoured(tokentail, mock):
    server = mock(stream(token(), lambda: run.process.send_signal(signal.SIGHUP), 0.1, finish()))
    run = tokentail.start(
        server.url, "-n", 2, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    assert run.finish().summary["requests"]["ok"] == 2


def test_a_signal_after_the_last_request_loses_nothing(tokentail, mock):
    def metrics(_):
        if run.requests:
            run.process.terminate()
        return reply(200, "vllm:num_requests_running 0\n", "text/plain")

    scraped = lambda: wait_for(lambda: any("running" in line for line in run.lines("sample")))  # noqa: E731
    server = mock(stream(token(), scraped, finish()), {"/metrics": metrics})
    run = tokentail.start(server.url, "-n", 1, "--warmup", 0)
    assert run.finish().summary["requests"]["ok"] == 1


def test_our_own_freezes_do_not_use_up_the_timeout(tokentail, mock, transport):
    streaming, thawed = threading.Event(), threading.Event()
    server = mock(stream(token(), streaming.set, thawed.wait, 0.1, token(), finish()))
    run = tokentail.start(server.url, *transport, "-n", 1, "--warmup", 0, "--timeout", "700ms")
    assert streaming.wait(PATIENCE_S)
    run.freeze(0.8)
    thawed.set()
    assert run.finish().errors == {}


def test_the_proxys_own_freezes_do_not_use_up_its_timeout(mock, proxy):
    thawed = threading.Event()
    front = proxy(mock(stream(token(), thawed.wait, 0.1, finish())).url, "--timeout", "700ms")
    response = front.post()
    Run(front.process, front.path).freeze(0.8)
    thawed.set()
    assert response.read() == token() + finish()


@pytest.mark.skipif(sys.platform != "linux", reason="the counts are Linux's")
@pytest.mark.parametrize("files", [5, 6, 7])
def test_too_few_files_are_bad_input_with_a_next_step(tokentail, sim, files):
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))  # noqa: E731
    done = tokentail("why", sim(*BRISK).url, preexec_fn=limit, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (done.returncode, "ulimit -n" in done.stderr) == (2, True), done.stderr


def test_running_out_of_files_is_never_laid_to_the_server(tokentail, sim, transport):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    load = ("--rate", 1000, "-n", 80, "--warmup", 0, "--max-tokens", 1)
    run = tokentail.run(sim("--ttft", "700ms").url, *transport, *load, preexec_fn=limit, code=3)
    assert list(run.errors) == ["client"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux stamps TCP reads")
def test_a_closed_loop_records_how_long_we_left_it_idle(tokentail, mock, transport):
    stop = lambda: run.process.send_signal(signal.SIGSTOP)  # noqa: E731
    resume = lambda: run.process.send_signal(signal.SIGCONT)  # noqa: E731
    replies = iter([[stop, 0.05, *answer(1), 0.3, resume], answer(1)])
    run = tokentail.start(mock(lambda _: next(replies)).url, *transport, "-n", 2, "--warmup", 0)
    assert run.finish().summary["timing"]["trusted"] is False
    assert run.requests[1]["idle_us"] >= 300_000


def test_no_message_lands_in_the_run_file_when_standard_error_is_closed(tokentail, sim):
    options = ("--extra", "seed={seed}", "--vary", "seed=1,2", "--rounds", 2, "-n", 2, "--max-tokens", 2)
    tokentail("tune", sim(*BRISK).url, *options, "-o", "tune.jsonl", preexec_fn=lambda: os.close(2))
    assert tokentail("show", "tune.jsonl").returncode == 0


def test_as_many_streams_as_the_limit_on_files_admits_do_fit(tokentail, sim):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    load = ("-c", 40, "-n", 40, "--warmup", 0, "--max-tokens", 2)
    assert tokentail.run(sim("--ttft", "1ms", "--gap", "400ms").url, *load, preexec_fn=limit).errors == {}


def test_a_stuck_standard_error_holds_up_no_step(tokentail, sim, stuck_pipe, tmp_path):
    fill(stuck_pipe[1])
    steps = ("--vary", "streams=1,2", "-n", 6, "--max-tokens", 3, "--cool-down", 0, "--keep-going")
    done = tokentail("sweep", sim(*BRISK).url, *steps, "--json", stderr=stuck_pipe[1])
    assert (done.returncode, len(json.loads(done.stdout)["groups"])) == (0, 2)


def test_an_interrupt_ends_a_run_whose_pipe_is_stuck(tokentail, mock, stuck_pipe):
    path, fd = stuck_pipe
    refusal = reply(
        400, {"error": {"message": "Unsupported parameter: 'temperature'", "param": "temperature"}}
    )
    replies = iter([[lambda: fill(fd), *answer()], [0.2, *refusal], answer(), stream(token(), PATIENCE_S)])
    server = mock(lambda _: next(replies))
    run = Run(tokentail.spawn("run", server.url, "--warmup", 0, "--json", "-o", path), path)
    wait_for(lambda: len(server.posts) == 4)
    run.process.terminate()
    assert run.finish(2).summary["requests"]["ok"] == 2
    assert "its reader had stopped" in run.stderr


def replace(path):
    path.unlink()
    path.write_text("another run\n")


MEDDLING = {
    "removed": (os.unlink, "removed"),
    "replaced": (replace, "removed"),
    "emptied": (lambda path: os.truncate(path, 0), "changed"),
    "moved": (lambda path: path.rename(path.with_name("moved")), None),
}


@pytest.mark.parametrize("name", MEDDLING)
def test_a_run_says_what_became_of_its_file(tokentail, mock, name):
    meddle, word = MEDDLING[name]
    server = mock([lambda: meddle(run.path), *answer()])
    run = tokentail.start(server.url, "-n", 1, "--warmup", 0, "--no-watch")
    stdout, stderr = run.process.communicate(timeout=PATIENCE_S)
    assert json.loads(stdout)["requests"]["ok"] == 1
    assert (run.process.returncode, f"something else {word}" in stderr) == ((2, True) if word else (0, False))


@pytest.mark.parametrize("name", ["removed", "emptied", "moved"])
def test_the_proxy_starts_a_new_file_where_its_own_was(tokentail, mock, proxy, name):
    front = proxy(mock().url)
    front.post().read()
    wait_for(lambda: front.lines("request"))
    MEDDLING[name][0](front.path)
    front.post().read()
    assert "lost" not in front.stop()
    assert json.loads(tokentail("show", front.path, "--json").stdout)["requests"]["ok"] == 1


DAEMON = """
import os, time
if not os.fork():
    os.setsid()
    while not os.path.exists("over"):
        time.sleep(0.05)
"""


def test_a_server_that_leaves_a_daemon_behind_does_not_hang_tune(tokentail, binary, tmp_path):
    """The daemon lives until the test ends, and would hold any descriptor that tune let slip."""
    daemon = shlex.join([sys.executable, "-S", "-c", DAEMON])
    start = f"{daemon}; exec {shlex.quote(binary)} sim --port $0 --ttft $1"
    launch = shlex.join(["sh", "-c", start]) + " {port} {ttft}"
    try:
        options = ("--vary", "ttft=0,1ms", "--rounds", 2, "-n", 2, "--max-tokens", 1, "--warmup", 0)
        assert tokentail("tune", "--launch", launch, *options).returncode in (0, 4)
    finally:
        (tmp_path / "over").touch()
