"""The load generator at its limits, against the sim's truth log. Needs Linux, two cores and 10,100 files.

The client has one core and the sim the other. Name parts to run only those: cpu gaps sends memory show.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rig import DEFAULT_BINARY, Line, Sim, percentile, print_head, print_row, read_lines, running_sim


@dataclass
class Rig:
    binary: str
    launcher: list[str]  # of the sim


@dataclass
class Used:
    output: Line
    cpu_us: float
    wall_s: float
    peak_bytes: int
    resident_bytes: list[int]  # ten times a second


def status_bytes(pid: int, name: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(name)), 0)


def measure(command: Sequence[object], period_s: float = 0.1) -> Used:
    """Memory comes from /proc, since a child's ru_maxrss starts from ours."""
    with tempfile.TemporaryFile() as output:
        began_s = time.monotonic()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.DEVNULL)
        peak, resident = 0, []
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, status_bytes(process.pid, "VmHWM"))
            resident.append(status_bytes(process.pid, "VmRSS"))
            time.sleep(period_s)
        wall_s = time.monotonic() - began_s
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Used(json.load(output), (ended[2].ru_utime + ended[2].ru_stime) * 1e6, wall_s, peak, resident)


def run(rig: Rig, sim: Sim, options: str) -> Used:
    place = ["-o", sim.folder / "run.jsonl", "--force", "--json"]
    return measure([rig.binary, "run", sim.url, "--warmup", "0", *options.split(), *place])


def cpu(rig: Rig) -> bool:
    print("CPU a chunk in µs, all threads, start-up and summary included. Medians of 5 pairs run in turn.\n")
    print_head("streams", "gap", "chunks a second", "bare loop", "tokentail", "ratio", "its range")
    bare = Path(rig.binary).with_name("bench_bare")
    worst = 0.0
    for streams, gap_ms, tokens, waves in [(64, 20, 100, 2), (500, 20, 100, 1), (5000, 200, 20, 1)]:
        requests, pairs = streams * waves, []
        with running_sim(rig.launcher, "--gap", f"{gap_ms}ms", "--ttft", "50ms") as sim:
            for _ in range(5):
                floor = measure([bare, sim.port, streams, requests, tokens]).cpu_us
                ours = run(rig, sim, f"-c {streams} -n {requests} --max-tokens {tokens}").cpu_us
                pairs.append((floor / requests / tokens, ours / requests / tokens))
        ratios = [ours / floor for floor, ours in pairs]
        worst = max(worst, statistics.median(ratios))
        medians = [f"{statistics.median(column):.1f}" for column in zip(*pairs, strict=True)]
        ratio = [f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f}–{max(ratios):.2f}"]
        print_row(f"{streams:,}", f"{gap_ms} ms", f"{streams * 1000 // gap_ms:,}", *medians, *ratio)
    return worst <= 1.2


def gaps(rig: Rig) -> bool:
    print("Error per gap in µs, 10,000 streams with 200 ms gaps. Every gap counts, merged or not.\n")
    print_head("gaps", "p50", "p99", "p99.9", "merged chunks", "doubt", "share of a core")
    with running_sim(rig.launcher, "--gap", "200ms") as sim:
        summary = run(rig, sim, "--rate 2500 --arrivals constant -n 10000 --max-tokens 60").output
        lines = read_lines(sim.folder / "run.jsonl")
    salt = summary["protocol"]["salt"]
    ours = {f"{salt}-{line['id']}": line["chunks"] for line in lines if line["kind"] == "request"}
    errors: list[float] = []
    for true in sim.truth:
        lags = [a - b for a, b in zip(ours[true["id"]]["after_due_us"], true["written_us"], strict=True)]
        errors += (abs(after - before) for before, after in itertools.pairwise(lags))
    timing = summary["timing"]
    shares = [f"{percentile(errors, share):,.0f}" for share in (0.5, 0.99, 0.999)]
    busy = f"{timing['client_cpu_share']:.0%}"
    print_row(f"{len(errors):,}", *shares, f"{timing['merged_chunks']:,}", timing["doubt"], busy)
    return percentile(errors, 0.99) <= 100


def sends(rig: Rig) -> bool:
    print("From due to the first byte's write in µs, at 2,000 Poisson arrivals a second for 10 s.\n")
    print_head("requests", "new connections", "p50", "p99", "max", "trusted")
    with running_sim(rig.launcher, "--ttft", "50ms", "--gap", "10ms") as sim:
        summary = run(rig, sim, "--rate 2000 --duration 10s --max-tokens 10").output
        lines = read_lines(sim.folder / "run.jsonl")
    late = [line["sent_us"] - line["due_us"] for line in lines if line["kind"] == "request"]
    shares = [f"{percentile(late, share):,.0f}" for share in (0.5, 0.99, 1)]
    print_row(f"{len(late):,}", summary["connections"]["opened"], *shares, summary["timing"]["trusted"])
    return percentile(late, 0.99) < 1000


def memory(rig: Rig) -> bool:
    print("Resident memory of the process; the kernel's socket buffers are not in it.\n")
    print_head("case", "result")
    with running_sim(rig.launcher, "--ttft", "3s", "--gap", "200ms") as sim:
        load = "--prompt-tokens 1000 --max-tokens 30"
        few, many = (run(rig, sim, f"-c {streams} -n {streams} {load}") for streams in (100, 10000))
    each = (many.peak_bytes - few.peak_bytes) / 9900
    print_row("a stream, 1,000 tokens in and 30 out (10,000 against 100)", f"{each / 1000:.1f} KB")
    with running_sim(rig.launcher, "--ttft", "1ms", "--gap", "1ms") as sim:
        used = run(rig, sim, "-c 40 --duration 60s --max-tokens 20")
    at = [used.resident_bytes[len(used.resident_bytes) * part // 20] / 1e6 for part in (6, 12, 18)]
    case = f"at 30%, 60% and 90% of {used.output['requests']['ok']:,} requests"
    print_row(case, ", ".join(f"{mb:.1f} MB" for mb in at))
    return each <= 16000 and at[2] <= 1.05 * at[0]


def write_run(path: Path, gap_count: int, chunks: int = 201) -> None:
    draw = random.Random(1)
    answers = []
    for _ in range(500):
        times = list(itertools.accumulate(int(draw.lognormvariate(10, 0.4)) for _ in range(chunks)))
        columns = {
            "kinds": "t" * chunks,
            "after_due_us": times,
            "size_bytes": [draw.randint(1, 9) for _ in times],
        }
        answers.append((times[-1], json.dumps(columns, separators=(",", ":"))))
    with path.open("w") as file:
        file.write('{"kind":"tokentail-run","version":1}\n')
        file.write('{"kind":"protocol","id":0,"clock":"kernel","streams":500}\n')
        for number in range(gap_count // (chunks - 1)):
            length, columns_text = answers[number % len(answers)]
            due = number * 10000 + 6_000_000 - length
            times_text = f'"due_us":{due},"sent_us":{due},"head_us":{due + 90},"end_us":{due + length}'
            counts = f'"prompt_tokens":100,"output_tokens":{chunks},"finish":"length","outcome":"ok"'
            file.write(f'{{"kind":"request","id":{number},{counts},{times_text},"chunks":{columns_text}}}\n')


def show(rig: Rig) -> bool:
    print("`show --json` on a generated file of 200 gaps a request; the best of 3.\n")
    print_head("gaps", "file", "time", "peak memory")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.jsonl"
        for count in (10**6, 10**7, 10**8):
            write_run(path, count)
            tries = [measure([rig.binary, "show", path, "--json"], 0.002) for _ in range(3)]
            used = min(tries, key=lambda one: one.cpu_us)
            assert used.output["gap_ms"]["n"] == count
            results.append(used)
            sizes = [f"{size / 1e6:,.0f} MB" for size in (path.stat().st_size, used.peak_bytes)]
            print_row(f"{count:,}", sizes[0], f"{used.wall_s:.2f} s", sizes[1])
    _, ten, hundred = results
    return ten.wall_s < 2 and ten.peak_bytes < 200e6 and hundred.wall_s <= 12 * ten.wall_s


PARTS: dict[str, Callable[[Rig], bool]] = {part.__name__: part for part in (cpu, gaps, sends, memory, show)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--binary", default=DEFAULT_BINARY, help="built with -DTT_TESTS=ON, for bench_bare")
    options = parser.parse_args()
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2 or not set(options.parts) <= set(PARTS):
        parser.error("this needs Linux, two cores, and parts that exist")
    client_core, *_, sim_core = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {client_core})
    rig = Rig(options.binary, ["taskset", "-c", str(sim_core), options.binary])
    missed = []
    for name in options.parts:
        if not PARTS[name](rig):
            missed.append(name)
        print()
    print(f"Targets missed: {', '.join(missed)}." if missed else "Every target was met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
