"""Fixtures for the end-to-end tests: the binary, and processes that are stopped after each test."""

import json
import os
import select
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest
from client import Client, tool
from disturbance import pytest_runtest_call  # noqa: F401
from mocks import Mock
from proxies import Proxy

PATIENCE_S = 20

# A shell's background job ignores Ctrl-C, and so would every program that a test sends it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Sim:
    """A running `tokentail sim` on a free port, with its truth log."""

    def __init__(self, command, truth_path, **popen_options):
        self.truth_path = truth_path
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen_options)
        ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE_S)
        line = self.process.stdout.readline() if ready else ""
        if not line.startswith("listening on http"):
            pytest.fail(f"the sim printed {line!r} and ended with {self.stop()}")
        self.url = line.removeprefix("listening on ").strip()
        self.port = int(self.url.rpartition(":")[2])

    def truth(self, count):
        """Waits for at least `count` lines, and returns all of them in the order that they ended."""
        deadline = time.monotonic() + PATIENCE_S
        while len(lines := self.truth_path.read_text().split("\n")[:-1]) < count:
            assert time.monotonic() < deadline, f"the truth log has {len(lines)} of {count} lines"
            time.sleep(0.005)
        return [json.loads(line) for line in lines]

    def stop(self):
        """Ends the process, if it still runs, and returns its exit code."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
        finally:
            self.process.stdout.close()


@pytest.fixture(scope="session")
def binary():
    path = Path(os.environ.get("TOKENTAIL", Path(__file__).parents[2] / "build" / "tokentail"))
    assert path.is_file(), f"{path} is missing: run make, or set TOKENTAIL"
    return str(path.resolve())


@pytest.fixture
def sim(binary, tmp_path_factory):
    """`sim("--gap", "1ms")` starts one. Each must end with exit code 0."""
    started = []

    def start(*options, **popen_options):
        truth_path = tmp_path_factory.mktemp("sim") / "truth.jsonl"
        command = [binary, "sim", "--port", "0", "--truth", str(truth_path), *map(str, options)]
        started.append(Sim(command, truth_path, **popen_options))
        return started[-1]

    yield start
    assert [server.stop() for server in started] == [0] * len(started)


@pytest.fixture
def tokentail(binary, tmp_path):
    """Runs the program in an empty folder, with none of the caller's keys or proxies."""
    client = Client(binary, tmp_path)
    yield client
    client.close()


@pytest.fixture
def mock():
    """`mock(post=HANDLER, gets={PATH: REPLY})` starts a scripted server."""
    started = []

    def start(*arguments, **options):
        started.append(Mock(*arguments, **options))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def closed_port():
    """A port on 127.0.0.1 that refuses connections. It stays bound, so that no stranger can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(params=[[], ["--libcurl"]], ids=["direct", "libcurl"])
def transport(request):
    """The options that choose each way of carrying plain HTTP."""
    return request.param


@pytest.fixture
def proxy(tokentail):
    """`proxy(UPSTREAM, OPTION...)` starts one. Each must end with exit code 0."""
    started = []

    def start(*arguments, **options):
        started.append(Proxy(tokentail, len(started), *arguments, **options))
        return started[-1]

    yield start
    for front in started:
        front.close()


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A private CA, and the certificate that it gave to 127.0.0.1."""
    folder = tmp_path_factory.mktemp("pki")
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for rest in (
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run([tool("openssl"), *f"{new} {rest}".split()], cwd=folder, check=True)
    return folder


@pytest.fixture
def tls(pki):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki / "server.pem", pki / "server.key")
    return context


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    """`nvml(SERVER_MB=...)` is an environment in which this process has that much of a GPU."""
    folder = tmp_path_factory.mktemp("nvml")
    source = Path(__file__).with_name("nvml_stand_in.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libnvidia-ml.so.1"], check=True)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    base = {"LD_LIBRARY_PATH": path, "NVML_SERVER_PID": str(os.getpid())}
    return lambda **settings: base | {f"NVML_{name}": str(value) for name, value in settings.items()}
