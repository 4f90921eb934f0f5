"""How far each measured gap is from the gap in the sim's truth log. Needs Linux and two cores.

Every gap counts, merged or not. The truth is the clock just before each write, so a pause of the sim
between that and the write counts against the reader; "sim's write" shows how long writes took.
"""

import argparse
import contextlib
import itertools
import json
import os
import selectors
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from rig import DEFAULT_BINARY, Sim, percentile, print_head, print_row, read_lines, running_sim

TARGET_US = 100


@dataclass
class Reading:
    times_us: dict[str, list[int]]  # of each request's chunks, by its id
    merged: set[tuple[str, int]]
    cpu_us: float


def read_with_tokentail(command: list[str], sim: Sim, streams: int, tokens: int) -> Reading:
    path = sim.folder / "run.jsonl"
    load = f"-c {streams} -n {streams} --max-tokens {tokens} --warmup 0".split()
    subprocess.run([*command, sim.url, *load, "-o", path], stdout=subprocess.DEVNULL, check=True)
    lines = read_lines(path)
    by_kind = {line["kind"]: line for line in lines}
    reading = Reading({}, set(), by_kind["end"]["cpu_us"])
    for request in (line for line in lines if line["kind"] == "request"):
        name = f"{by_kind['protocol']['salt']}-{request['id']}"
        reading.times_us[name] = request["chunks"]["after_due_us"]
        reading.merged |= {(name, index) for index in request["chunks"].get("merged", [])}
    return reading


def read_with_user_clock(sim: Sim, streams: int, tokens: int) -> Reading:
    """The usual way, at its leanest: read, look at the clock, and parse nothing."""
    body = json.dumps({"messages": [{"role": "user", "content": "Hi"}], "stream": True, "max_tokens": tokens})
    times_us: dict[str, list[int]] = {str(number): [] for number in range(streams)}
    cpu_before_s = time.process_time()
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as peers:
        for name, times in times_us.items():
            peer = peers.enter_context(socket.create_connection(("127.0.0.1", sim.port)))
            head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: sim\r\nX-Request-Id: {name}\r\n"
            peer.sendall(f"{head}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            selector.register(peer, selectors.EVENT_READ, times)
        while selector.get_map():
            for key, _ in selector.select():
                data = os.read(key.fd, 1 << 16)
                key.data.extend([time.monotonic_ns() // 1000] * data.count(b'"content":"'))
                if not data:
                    selector.unregister(key.fileobj)
    return Reading(times_us, set(), (time.process_time() - cpu_before_s) * 1e6)


@contextlib.contextmanager
def busy_loop() -> Iterator[None]:
    """It inherits our core, and ends by itself should we be killed."""
    program = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            yield
        finally:
            process.kill()


def score(reading: Reading, sim: Sim) -> tuple[float, list[str]]:
    """The p99 error, and the cells of the table's row."""
    errors_us, writes_us, unmarked = [], [], 0
    for true in sim.truth:
        name = true["id"]
        lags = [ours - its for ours, its in zip(reading.times_us[name], true["written_us"], strict=True)]
        writes = [end - start for start, end in zip(true["written_us"], true["returned_us"], strict=True)]
        writes_us += writes
        for index, (before, after) in enumerate(itertools.pairwise(lags)):
            errors_us.append(abs(after - before))
            marked = (name, index) in reading.merged or (name, index + 1) in reading.merged
            unmarked += not marked and errors_us[-1] > TARGET_US + max(writes[index : index + 2])
    return percentile(errors_us, 0.99), [
        f"{len(errors_us):,}",
        *(f"{percentile(errors_us, share):,.0f}" for share in (0.5, 0.99, 1)),
        f"{len(reading.merged):,}",
        f"{unmarked:,}",
        f"{percentile(writes_us, 0.99):,.0f}",
        f"{reading.cpu_us / len(writes_us):.1f}",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("--tokens", type=int, default=400, help="of each of many streams")
    parser.add_argument("--lone-tokens", type=int, default=1500, help="of a single one, to bound its p99")
    parser.add_argument("--gap-ms", type=int, default=20)
    options = parser.parse_args()
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        parser.error("this needs Linux and two cores")
    client_core, *_, sim_core = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {client_core})
    launcher = ["taskset", "-c", str(sim_core), options.binary]
    readers = {"direct": [], "libcurl": ["--libcurl"], "user clock (Python)": None}

    print(f"Error per gap, with gaps of {options.gap_ms} ms. Times are in µs.\n")
    names = (
        "reader,streams,core,gaps,p50,p99,max,merged chunks,wrong and unmarked,sim's write p99,CPU a chunk"
    )
    print_head(*names.split(","))
    worst_us = 0.0
    for streams, busy, (reader, flags) in itertools.product((1, 256), (False, True), readers.items()):
        tokens = options.lone_tokens if streams == 1 else options.tokens
        with (
            running_sim(launcher, "--gap", f"{options.gap_ms}ms") as sim,
            busy_loop() if busy else contextlib.nullcontext(),
        ):
            if flags is None:
                reading = read_with_user_clock(sim, streams, tokens)
            else:
                reading = read_with_tokentail([options.binary, "run", *flags], sim, streams, tokens)
        p99_us, cells = score(reading, sim)
        print_row(reader, streams, "shared" if busy else "own", *cells)
        if flags is not None:
            worst_us = max(worst_us, p99_us)
    print(f"\nWrong: off by over {TARGET_US} µs more than the sim's write took.")
    print(f"tokentail's worst p99 is {worst_us:,.0f} µs; the target is at most {TARGET_US}.")
    return int(worst_us > TARGET_US)


if __name__ == "__main__":
    sys.exit(main())
