"""Runs a tool on one core, and counts the CPU time and memory of all its processes. Linux only."""

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import peer_tools as tools
from rig import Sim

PATIENCE_S = 200
PR_SET_CHILD_SUBREAPER = 36


def children(pid: int) -> list[int]:
    found: list[int] = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, path.read_text().split())
    return found


def family(pids: list[int]) -> list[int]:
    return [each for pid in pids for each in [pid, *family(children(pid))]]


def cpu_s(pid: int) -> float:
    """Its own, to the nanosecond, and that of the children that it has waited for."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        process_clock = (~pid << 3) | 2
        return time.clock_gettime(process_clock) + (int(fields[13]) + int(fields[14])) / os.sysconf(
            "SC_CLK_TCK"
        )
    return 0


def size_mb(pid: int, file: str, name: str) -> float:
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/{file}").read_text().split(f"{name}:")[1].split()[0]) * 1024 / 1e6
    return 0


def memory_mb(pids: list[int]) -> float:
    """All of them, with shared pages counted once; or the largest at its own peak, if that is more."""
    together = sum(size_mb(pid, "smaps_rollup", "Pss") for pid in pids)
    return max([together, *(size_mb(pid, "status", "VmHWM") for pid in pids)])


def waited_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(tool: tools.Tool, sim: Sim, load: tools.Load, core: int) -> dict[str, float]:
    """`later_cpu_s` leaves out all before the first answer ends, so that a slow import cannot blur it."""
    # Workers that outlive their parent then come to us, with their CPU time.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    others = set(children(os.getpid()))

    def its_own() -> list[int]:
        return [pid for pid in children(os.getpid()) if pid not in others]

    command = ["taskset", "-c", str(core), *map(str, tool.command(sim, load))]
    before_s, began, early_s, peak_mb, sampled = waited_cpu_s(), time.monotonic(), None, 0.0, 0.0
    with (sim.folder / "stdout").open("w") as stdout, (sim.folder / "stderr").open("w") as stderr:
        process = subprocess.Popen(
            command, cwd=sim.folder, env=tools.environment(), stdout=stdout, stderr=stderr
        )
    try:
        while process.poll() is None and time.monotonic() < began + PATIENCE_S:
            if early_s is None and (sim.folder / "truth.jsonl").stat().st_size:
                early_s = sum(map(cpu_s, family(its_own())))
            if early_s is not None and time.monotonic() > sampled + 1:
                peak_mb, sampled = max(peak_mb, memory_mb(family(its_own()))), time.monotonic()
            time.sleep(0.005 if early_s is None else 0.05)
    finally:
        process.kill()
        process.wait()
        while left := its_own():
            for pid in left:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
    if process.returncode:
        sys.exit(
            f"{tool.name} failed:\n"
            + "".join((sim.folder / name).read_text()[-2000:] for name in ("stdout", "stderr"))
        )
    total_s = waited_cpu_s() - before_s
    return {"cpu_s": total_s, "later_cpu_s": 0 if early_s is None else total_s - early_s, "peak_mb": peak_mb}
