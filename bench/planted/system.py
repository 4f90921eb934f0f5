"""Child processes that are always stopped, and the two ways in which a case can end early."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# The caller's proxies, keys and server settings would change what is measured.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.upper().endswith(("_PROXY", "_API_KEY")) and not name.startswith(("OLLAMA_", "LLAMA_"))
}


class Skipped(Exception):
    """The fault cannot be planted here, or left no trace."""


class Failed(Exception):
    """A server or a run broke."""


def tool(name: str) -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    if not path:
        raise Skipped(f"{name} is not installed")
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(ready: Callable[[], bool], what: str, limit_s: float = 10) -> None:
    deadline = time.monotonic() + limit_s
    while not ready():
        if time.monotonic() > deadline:
            raise Failed(f"waited {limit_s:g} s for {what}")
        time.sleep(0.02)


def family(pid: int) -> list[int]:
    """A process and its descendants: Ollama's model runs in a child."""
    found = [pid]
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                for child in children.read_text().split():
                    found += family(int(child))
    return found


@contextlib.contextmanager
def running(
    command: Sequence[str], log: Path | None = None, variables: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    with open(log or os.devnull, "ab") as output:
        environment = {**ENVIRONMENT, **(variables or {})}
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
        )
    try:
        yield process
    finally:
        descendants = family(process.pid)[1:] if process.poll() is None else []
        process.terminate()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
        finally:
            process.kill()
            process.wait()
            for pid in descendants:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def drop_from_page_cache(path: Path) -> None:
    """Pages that some process still maps stay."""
    if not hasattr(os, "posix_fadvise"):
        raise Skipped("this system cannot drop a file from the page cache")
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
