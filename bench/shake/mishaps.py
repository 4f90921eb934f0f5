"""What can befall a command, and what must hold afterwards."""

import contextlib
import json
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from rig import Line

from shake.commands import LIBRARY_WORDS, ROOT, Command
from shake.scene import PATIENCE_S, MissError, Relay, Scene, expect, wait_for, whole_lines

FREEZE_S = 0.7
# A figure this far over the truth holds our freeze, and not the machine's noise.
SLACK_MS = 300


class Day:
    """One command on one bad day."""

    def __init__(self, scene: Scene, command: Command) -> None:
        self.scene, self.command = scene, command
        self.path = scene.folder / "out" / "run.jsonl"
        self.path.parent.mkdir()
        (scene.folder / "m.gguf").touch()
        self.limits: dict[int, int] = {}
        self.closed: list[int] = []
        self.popen: dict[str, Any] = {}
        self.held: list[int] = []
        self.caller: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        scene, kind = self.scene, self.command.kind
        words = shlex.split(self.command.line.format(url=scene.url, binary=scene.binary))
        if kind == "library":
            words = [*LIBRARY_WORDS, words[1], str(self.path)]
        else:
            words = [scene.binary, *words, "-o", str(self.path), *([] if kind == "proxy" else ["--json"])]
        library = str(Path(scene.binary).with_name("libtokentail.so"))
        env = os.environ | {"PYTHONPATH": str(ROOT / "python"), "TOKENTAIL_LIBRARY": library}
        self.process = scene.spawn(words, "command", preexec_fn=self.prepare, env=env, **self.popen)
        if kind == "proxy":
            wait_for(lambda: self.proxy_url() or self.process.poll() is not None, "the proxy did not start")
        if url := self.proxy_url():
            load = f"run {url} --max-tokens 10 --rate 20 --duration 2s --timeout 2s -o caller.jsonl"
            self.caller = scene.spawn([scene.binary, *load.split()], "caller")

    def prepare(self) -> None:
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        for which, most in self.limits.items():
            resource.setrlimit(which, (most, most))
        for fd in self.closed:
            os.close(fd)

    def proxy_url(self) -> str:
        found = re.search(r"^listening on (\S+)\n", self.scene.text("command.err"))
        return found[1] if found else ""

    def await_mid_run(self) -> None:
        def measured() -> int:
            return sum(line["kind"] == "request" for line in whole_lines(self.path))

        wait_for(lambda: measured() >= 3 if self.path.is_file() else self.scene.truth()[3:], "nothing ran")

    def server_pid(self) -> int:
        def found() -> list[int]:
            return [pid for pid, line in self.scene.descendants().items() if self.command.child in line]

        if not self.command.child:
            return self.scene.sim.pid
        deadline = time.monotonic() + PATIENCE_S
        while not (pids := found()):
            expect(time.monotonic() < deadline, "it started no server")
        return pids[0]

    def finish(self) -> int:
        try:
            if self.caller:
                self.caller.wait(PATIENCE_S)
                self.process.terminate()
            return self.process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise MissError("it hangs") from None
        finally:
            for fd in self.held:
                os.close(fd)

    def summaries(self) -> list[Line]:
        shown = subprocess.run(
            [self.scene.binary, "show", self.path, "--json"], capture_output=True, check=False
        )
        expect(shown.returncode == 0, f"its file does not open: {shown.stderr.decode()}")
        whole = json.loads(shown.stdout)
        return list(whole.get("groups", [whole]))


def check_against_the_truth(day: Day) -> None:
    """No figure that claims to be trusted holds our own absence."""
    truth = [line for line in day.scene.truth() if line["written_us"]]
    if not truth:
        return
    true_ms = {
        "gap_ms": max((b - a for line in truth for a, b in pairwise(line["written_us"])), default=0) / 1e3,
        "ttft_ms": max(line["written_us"][0] - line["received_us"] for line in truth) / 1e3,
    }
    busy_s = sum(line["written_us"][-1] - line["received_us"] for line in truth) / 1e6
    true_rate = day.command.streams * sum(line["output_tokens"] for line in truth) / busy_s
    for summary in day.summaries():
        expect(not summary["requests"]["failed"], f"it blames the server: {summary['errors']}")
        if not summary["timing"]["trusted"]:
            continue
        for name, most_ms in true_ms.items():
            # Up to 1% of sends may be late in a trusted run.
            said_ms = (summary[name] or {}).get("max" if name == "gap_ms" else "p99", 0)
            expect(said_ms < most_ms + SLACK_MS, f"trusted {name} of {said_ms:.0f}, truly {most_ms:.0f}")
        rate = summary["output_tokens_per_s"]
        expect(rate > 0.75 * true_rate, f"trusted throughput of {rate:.0f}, truly {true_rate:.0f}")


def check_that_the_stall_shows(day: Day) -> None:
    worst_ms = max(
        (each[name] or {}).get("max", 0) for each in day.summaries() for name in ("gap_ms", "ttft_ms")
    )
    expect(worst_ms > FREEZE_S * 1e3 - SLACK_MS, f"the server's stop is missing: the worst is {worst_ms} ms")


def check_that_it_ended_in_order(day: Day) -> None:
    expect(whole_lines(day.path)[-1]["kind"] == "end", "its file has no end")


def check_that_the_loss_is_told(day: Day) -> None:
    if day.command.kind == "proxy":
        expect("lost" in day.scene.text("command.err") or day.process.returncode, "it told of no loss")


def freeze(pid: int, times: int = 1, seconds: float = FREEZE_S) -> None:
    with contextlib.suppress(ProcessLookupError):
        for _ in range(times):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(seconds)
            os.kill(pid, signal.SIGCONT)
            time.sleep(0.002)


def starve(day: Day) -> None:
    core = {min(os.sched_getaffinity(0))}
    hog = day.scene.spawn([sys.executable, "-S", "-c", "while True: pass"], "hog")
    os.sched_setaffinity(hog.pid, core)
    for task in Path(f"/proc/{day.process.pid}/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(task.name), core)
            os.sched_setscheduler(int(task.name), os.SCHED_IDLE, os.sched_param(0))
    time.sleep(1)
    hog.kill()


def send(*numbers: int) -> Callable[[Day], None]:
    def strike(day: Day) -> None:
        for number in numbers:
            day.process.send_signal(number)
            time.sleep(0.002)

    return strike


def restart(day: Day) -> None:
    day.scene.sim.kill()
    day.scene.sim.wait()
    day.scene.start_sim()


def add_relay(day: Day) -> None:
    day.scene.relay = Relay(day.scene.port)
    day.scene.relay.start()


def relay_turns(mode: str, seconds: float) -> Callable[[Day], None]:
    def strike(day: Day) -> None:
        assert day.scene.relay
        day.scene.relay.mode = mode
        time.sleep(seconds)
        day.scene.relay.mode = "pass"

    return strike


def stuck_pipe(day: Day, path: Path) -> int:
    os.mkfifo(path)
    day.held.append(fd := os.open(path, os.O_RDWR | os.O_NONBLOCK))
    return fd


def fill(fd: int) -> None:
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(fd, b"\n" * 4096)


def block(stream: str) -> Callable[[Day], None]:
    def arrange(day: Day) -> None:
        fill(stuck_pipe(day, day.scene.folder / "pipe"))
        day.held.append(os.open(day.scene.folder / "pipe", os.O_WRONLY))
        day.popen[stream] = day.held[-1]

    return arrange


def drain_once_it_has_ended(day: Day) -> None:
    if day.command.kind != "proxy":
        wait_for(lambda: whole_lines(day.path)[-1]["kind"] == "end", "the run waits for the pipe")
    while day.command.kind != "proxy" and day.process.poll() is None:
        with contextlib.suppress(BlockingIOError):
            os.read(day.held[0], 1 << 16)
        time.sleep(0.01)


def block_the_file_and_interrupt(day: Day) -> None:
    fill(day.held[0])
    time.sleep(0.3)
    day.process.terminate()
    day.caller = None


def read_the_file_slowly(day: Day) -> None:
    copy = b""
    while b'"kind":"end"' not in copy:
        with contextlib.suppress(BlockingIOError):
            copy += os.read(day.held[0], 4096)
        if day.caller and day.caller.poll() is not None:
            day.process.terminate()
            day.caller = None
        time.sleep(0.1)
    day.path.unlink()
    day.path.write_bytes(copy)


def keep_an_earlier_file(day: Day) -> None:
    day.path.write_text("precious")


def check_the_earlier_file(day: Day) -> None:
    expect(day.path.read_text() == "precious", "the earlier file is gone")


def write_to(path: str) -> Callable[[Day], None]:
    return lambda day: setattr(day, "path", Path(path))


Step = Callable[[Day], object]
GOOD_DAY = -1000  # among `codes`: those of the command on a good day


@dataclass(frozen=True)
class Mishap:
    name: str
    codes: tuple[int, ...]
    arrange: Step | None = None
    strike: Step | None = None
    check: Step | None = None
    opens: bool = True
    skips: tuple[str, ...] = ()  # kinds of command; "child" for those that start their own server


STOPPED, OURS = (0, 1, 4), ("library",)
# A short break of the path may fall between two requests, or be covered by a second try.
MAY_FAIL = (GOOD_DAY, 3)
MISHAPS = [
    Mishap("good day", (GOOD_DAY,), check=check_against_the_truth),
    Mishap("SIGKILL", (-signal.SIGKILL,), strike=send(signal.SIGKILL)),
    *(
        Mishap(name, STOPPED, strike=send(*numbers), check=check_that_it_ended_in_order, skips=OURS)
        for name, numbers in {
            "SIGTERM": [signal.SIGTERM],
            "SIGHUP": [signal.SIGHUP],
            "SIGINT twice": [signal.SIGINT, signal.SIGINT],
        }.items()
    ),
    *(
        # The library has no kernel stamps, so it cannot tell its host's stop from the server's.
        Mishap(name, (GOOD_DAY,), strike=strike, check=check_against_the_truth, skips=OURS)
        for name, strike in {
            "stopped": lambda day: freeze(day.process.pid),
            "stopped past --timeout, twice": lambda day: freeze(day.process.pid, 2, 2.2),
            "stuttering": lambda day: freeze(day.process.pid, 12, 0.08),
            "starved": starve,
        }.items()
    ),
    Mishap("stdout closed", (2,), lambda day: day.closed.append(1), skips=("proxy", *OURS)),
    Mishap("all streams closed", (2,), lambda day: day.closed.extend([0, 1, 2]), skips=("proxy", *OURS)),
    Mishap("stderr closed", (GOOD_DAY,), lambda day: day.closed.append(2), skips=("proxy",)),
    Mishap("stdout blocked", (GOOD_DAY,), block("stdout"), drain_once_it_has_ended),
    Mishap("server killed", MAY_FAIL, strike=lambda day: os.kill(day.server_pid(), signal.SIGKILL)),
    Mishap("server stops for good", MAY_FAIL, strike=lambda day: os.kill(day.server_pid(), signal.SIGSTOP)),
    Mishap(
        "server stops and resumes",
        (GOOD_DAY,),
        strike=lambda day: freeze(day.server_pid()),
        check=check_that_the_stall_shows,
        # A stop may fall in a warm-up, or between two steps.
        skips=("tune", "sweep", "why"),
    ),
    Mishap("server restarts", MAY_FAIL, strike=restart, skips=("child",)),
    Mishap("reset", MAY_FAIL, add_relay, relay_turns("reset", 0.1), skips=("child",)),
    Mishap("half-close", MAY_FAIL, add_relay, relay_turns("half-close", 0.1), skips=("child",)),
    Mishap("trickle", (GOOD_DAY,), add_relay, relay_turns("trickle", 0.5), skips=("child",)),
    Mishap("backlog full", MAY_FAIL, add_relay, relay_turns("deaf", 1.5), skips=("child",)),
    Mishap(
        "disk full", (2,), write_to("/dev/full"), check=check_that_the_loss_is_told, opens=False, skips=OURS
    ),
    Mishap(
        "file-size limit",
        (2,),
        lambda day: day.limits.update({resource.RLIMIT_FSIZE: 6000}),
        check=check_that_the_loss_is_told,
    ),
    Mishap("read-only folder", (2,), write_to("/proc/run.jsonl"), opens=False, skips=OURS),
    Mishap("earlier file", (2,), keep_an_earlier_file, check=check_the_earlier_file, opens=False, skips=OURS),
    Mishap("file removed", (2,), strike=lambda day: day.path.unlink(), opens=False),
    Mishap(
        "folder removed",
        (2,),
        strike=lambda day: shutil.rmtree(day.path.parent),
        check=check_that_the_loss_is_told,
        opens=False,
    ),
    Mishap(
        "FIFO stuck, then SIGTERM",
        (2,),
        lambda day: stuck_pipe(day, day.path),
        block_the_file_and_interrupt,
        check_that_the_loss_is_told,
        opens=False,
        skips=("child", *OURS),
    ),
    Mishap(
        "slow disk",
        (GOOD_DAY,),
        lambda day: stuck_pipe(day, day.path),
        read_the_file_slowly,
        check_against_the_truth,
        skips=("child", *OURS),
    ),
]


def under_a_limit(name: str, which: int, most: int) -> Mishap:
    def check(day: Day) -> None:
        if day.process.returncode != 2 and day.path.is_file() and day.command.kind != "proxy":
            kinds = {error["kind"] for summary in day.summaries() for error in summary["errors"]}
            expect(kinds <= {"client"}, f"it blames the server: {kinds}")

    return Mishap(
        name, (GOOD_DAY, 2, 3), lambda day: day.limits.update({which: most}), None, check, False, OURS
    )


MISHAPS += [under_a_limit(f"{files} files", resource.RLIMIT_NOFILE, files) for files in (6, 10, 16, 24, 32)]
MISHAPS += [under_a_limit(f"{mb} MB", resource.RLIMIT_AS, mb << 20) for mb in (12, 24, 48, 96)]


def pairs(commands: list[Command]) -> Iterator[tuple[Command, Mishap]]:
    for mishap in MISHAPS:
        for command in commands:
            if command.kind not in mishap.skips and not (command.child and "child" in mishap.skips):
                yield command, mishap


def live_through(scene: Scene, command: Command, mishap: Mishap) -> None:
    day = Day(scene, command)
    scene.start_sim(*command.sim)
    if mishap.arrange:
        mishap.arrange(day)
    day.start()
    if mishap.strike:
        day.await_mid_run()
        mishap.strike(day)
    code, said = day.finish(), scene.text("command.err")
    # Neither the proxy nor the library's host ends for trouble that comes once it runs.
    goes_on = command.kind == "library" or (command.kind == "proxy" and day.proxy_url())
    codes = [*mishap.codes, *(command.codes if GOOD_DAY in mishap.codes or goes_on else ())]
    expect(code in codes, f"exit code {code}: {said[-200:]}")
    expect(code != 2 or 2 in day.closed or "next: " in said, f"no next step: {said[-200:]}")
    wait_for(lambda: not scene.descendants(), "it left a process behind", 3)
    if mishap.opens:
        day.summaries()
    if mishap.check:
        mishap.check(day)
