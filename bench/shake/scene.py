"""One scenario's folder, with a sim, a relay that can misbehave before it, and the processes under test."""

import contextlib
import json
import os
import selectors
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rig import Line

PATIENCE_S = 60


class MissError(Exception):
    """What a scenario showed that it should not."""


def expect(condition: object, miss: str) -> None:
    if not condition:
        raise MissError(miss)


def wait_for(condition: Callable[[], object], miss: str, patience_s: float = PATIENCE_S) -> None:
    deadline = time.monotonic() + patience_s
    while not condition():
        expect(time.monotonic() < deadline, miss)
        time.sleep(0.01)


def whole_lines(path: Path) -> list[Line]:
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.is_file() else []


class Relay(threading.Thread):
    """Passes bytes to a port and back. `mode` is pass, reset, half-close, trickle or deaf."""

    def __init__(self, upstream_port: int) -> None:
        super().__init__(daemon=True)
        self.upstream_port, self.mode, self.is_over = upstream_port, "pass", False
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=2)
        self.listener.setblocking(False)
        self.port: int = self.listener.getsockname()[1]
        self.selector = selectors.DefaultSelector()

    def accept(self) -> None:
        near, _ = self.listener.accept()
        far = socket.create_connection(("127.0.0.1", self.upstream_port))
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.selector.register(near, selectors.EVENT_READ, (near, far, False))
        self.selector.register(far, selectors.EVENT_READ, (far, near, True))

    def carry(self, source: socket.socket, sink: socket.socket, is_reply: bool) -> bool:
        data, mode = source.recv(1 << 16), self.mode if is_reply else "pass"
        if mode in ("reset", "deaf"):
            sink.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return False
        if mode == "half-close":
            sink.shutdown(socket.SHUT_WR)
            return True
        size = 3 if mode == "trickle" else 1 << 16
        for at in range(0, len(data), size):
            sink.sendall(data[at : at + size])
            time.sleep(0.0002 if self.mode == "trickle" else 0)
        return bool(data)

    def run(self) -> None:
        while not self.is_over:
            with contextlib.suppress(OSError):
                while self.mode != "deaf":
                    self.accept()
            for key, _ in self.selector.select(0.002):
                with contextlib.suppress(OSError):
                    if self.carry(*key.data):
                        continue
                for end in key.data[:2]:
                    if end.fileno() >= 0:
                        self.selector.unregister(end)
                        end.close()
        for key in list(self.selector.get_map().values()):
            key.data[0].close()
        self.listener.close()


class Scene:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.started: list[subprocess.Popen[bytes]] = []
        self.sim_options: Sequence[str] = ()
        self.port = 0
        self.relay: Relay | None = None

    def spawn(self, words: Sequence[str], name: str, **options: Any) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.out").open("w") as out, (self.folder / f"{name}.err").open("w") as err:
            chosen: dict[str, Any] = {"stdout": out, "stderr": err, "stdin": subprocess.DEVNULL} | options
            self.started.append(subprocess.Popen(words, cwd=self.folder, start_new_session=True, **chosen))
        return self.started[-1]

    def text(self, name: str) -> str:
        return (self.folder / name).read_text(errors="replace")

    def start_sim(self, *options: str) -> None:
        """Called again, it takes the same port and options."""
        self.sim_options = options or self.sim_options
        words = [self.binary, "sim", "--port", str(self.port), "--truth", f"truth-{len(self.started)}.jsonl"]
        self.sim = self.spawn([*words, *self.sim_options], "sim")
        wait_for(lambda: "\n" in self.text("sim.out"), "the sim did not start")
        self.port = int(self.text("sim.out").rpartition(":")[2])

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.relay.port if self.relay else self.port}"

    def truth(self) -> list[Line]:
        return [line for path in self.folder.glob("truth-*.jsonl") for line in whole_lines(path)]

    def descendants(self) -> dict[int, str]:
        """The command lines of what the processes that we started have started in turn."""
        found, ours = {}, {process.pid for process in self.started}
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (path / "cwd").readlink() == self.folder and int(path.name) not in ours:
                    found[int(path.name)] = (path / "cmdline").read_text().replace("\0", " ")
        return found

    def close(self) -> None:
        if self.relay:
            self.relay.is_over = True
        for pid in self.descendants():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for process in self.started:
            process.kill()
            process.wait()


@contextlib.contextmanager
def new_scene(binary: str) -> Iterator[Scene]:
    with (
        tempfile.TemporaryDirectory() as name,
        contextlib.closing(Scene(binary, Path(name).resolve())) as scene,
    ):
        yield scene
