"""The live commands at their usual size, and at ten times that."""

import contextlib
import os
import re
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from shake.scene import Scene, expect, wait_for

# Ten times the work may cost this much more CPU. A square would cost a hundred times.
MOST_CPU_RATIO = 25
# Under this, start-up and the clock's ticks decide a ratio.
LEAST_CPU_S = 0.05
FAST, PACED = ("--ttft", "0", "--gap", "0"), ("--ttft", "300ms", "--gap", "50ms")


@dataclass(frozen=True)
class Size:
    name: str
    line: str  # with {n}, or with {urls} or {steps} for so many
    usual: int
    sim: tuple[str, ...] = FAST
    watched: str = "run"  # or the sim, or a proxy before it
    most_memory_ratio: float = 12
    holds_sockets: bool = False
    work_ratio: int = 10


SIZES = [
    Size("streams", "run {url} -c {n} -n {n} --max-tokens 20", 300, PACED, holds_sockets=True),
    Size(
        "streams, libcurl",
        "run {url} -c {n} -n {n} --max-tokens 20 --libcurl",
        300,
        PACED,
        holds_sockets=True,
    ),
    Size("requests", "run {url} -c 4 -n {n} --max-tokens 5", 5000, most_memory_ratio=4),
    Size("requests, libcurl", "run {url} -c 4 -n {n} --max-tokens 5 --libcurl", 3000, most_memory_ratio=4),
    Size("duration", "run {url} -c 20 --duration {n}s --max-tokens 10", 2, PACED, most_memory_ratio=2),
    Size("sessions", "run {url} -c 4 -n {n} --turns 3 --steps 2 --max-tokens 5 --step-tokens 5", 500),
    # Each turn sends all that came before, so the bytes grow with the square.
    Size("turns", "run {url} -n 4 --turns {n} --max-tokens 5", 30, work_ratio=100),
    Size("targets", "run {urls} -n 500 --max-tokens 5", 1, holds_sockets=True),
    Size("prompt length", "run {url} -n 20 --prompt-tokens {n} --max-tokens 5", 50000),
    Size("answer length", "run {url} -n 4 --max-tokens {n}", 10000),
    Size(
        "sweep: requests",
        "sweep {url} --vary streams=1,2,4 -n {n} --max-tokens 5 --cool-down 0 --keep-going",
        500,
    ),
    Size(
        "sweep: steps",
        "sweep {url} --vary streams={steps} -n 200 --max-tokens 5 --cool-down 0 --keep-going",
        6,
        holds_sockets=True,
    ),
    Size(
        "proxy: streams", "run {url} -c {n} -n {n} --max-tokens 20", 300, PACED, "proxy", holds_sockets=True
    ),
    Size("proxy: requests", "run {url} -c 4 -n {n} --max-tokens 5", 5000, FAST, "proxy", 2),
    Size("proxy: prompt length", "run {url} -n 20 --prompt-tokens {n} --max-tokens 5", 50000, FAST, "proxy"),
    Size("sim: streams", "run {url} -c {n} -n {n} --max-tokens 20", 300, PACED, "sim", holds_sockets=True),
    Size(
        "sim: batched streams",
        "run {url} -c {n} -n {n} --max-tokens 20",
        300,
        (*PACED, "--slots", "5000"),
        "sim",
        holds_sockets=True,
    ),
    Size("sim: requests", "run {url} -c 4 -n {n} --max-tokens 5", 5000, FAST, "sim", 2),
]


@dataclass
class Cost:
    cpu_s: float = 0
    memory_kib: int = 0
    files: int = 0

    def look_at(self, pid: int) -> None:
        folder = Path(f"/proc/{pid}")
        with contextlib.suppress(OSError):
            self.files = max(self.files, len(list((folder / "fd").iterdir())))
            if peak := re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text()):
                self.memory_kib = int(peak[1])


def has_ended(process: subprocess.Popen[bytes]) -> bool:
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def cost_of(scene: Scene, size: Size, n: int) -> Cost:
    scene.start_sim(*size.sim)
    url, watched, cost = scene.url, scene.sim, Cost()
    if size.watched == "proxy":
        watched = scene.spawn([scene.binary, "proxy", "--port", "0", "--upstream", url], "proxy")
        wait_for(lambda: "\n" in scene.text("proxy.err"), "the proxy did not start")
        url = scene.text("proxy.err").split()[2]
    line = size.line.format(
        url=url, n=n, urls=f"{url} " * min(n, 16), steps=",".join(map(str, range(1, min(n, 64) + 1)))
    )
    run = scene.spawn([scene.binary, *shlex.split(line), "--json"], "run")
    watched = run if size.watched == "run" else watched
    while not has_ended(run):
        cost.look_at(watched.pid)
        time.sleep(0.02)
    if watched is not run:
        watched.terminate()
    _, status, usage = os.wait4(watched.pid, 0)
    watched.returncode = os.waitstatus_to_exitcode(status)
    expect(watched.returncode == 0 and run.wait() == 0, f"it failed: {scene.text('run.err')[-200:]}")
    cost.cpu_s = usage.ru_utime + usage.ru_stime
    return cost


def judge(size: Size, usual: Cost, large: Cost) -> None:
    cpu_ratio = large.cpu_s / max(usual.cpu_s, LEAST_CPU_S)
    expect(cpu_ratio <= MOST_CPU_RATIO * size.work_ratio / 10, "its time grows faster than its work")
    expect(large.memory_kib <= size.most_memory_ratio * usual.memory_kib, "its memory grows")
    expect(large.files <= (10 if size.holds_sockets else 1) * usual.files + 8, "it leaks descriptors")
