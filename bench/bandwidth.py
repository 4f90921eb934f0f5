#!/usr/bin/env python3
"""Compares the bandwidth that `tokentail floor` measures with likwid-bench's best, taking turns."""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass

TARGET_RATIO = 0.95
SUFFIXES = {"AVX-512": ["_avx512", "_avx"], "AVX2": ["_avx"], "SSE2": ["_sse"]}


@dataclass
class Measurement:
    bytes_per_s: float
    threads: int
    buffer_bytes: int
    instructions: str


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed: {done.stderr.strip()}")
    return done.stdout


def measure_ours(binary: str) -> Measurement:
    report = json.loads(output_of(binary, "floor", "--json"))
    how = report["bandwidth"]
    return Measurement(
        report["bandwidth_bytes_per_s"], how["threads"], how["buffer_bytes"], how["instructions"]
    )


def choose_kernels(instructions: str) -> list[str]:
    """Reads alone, and the STREAM triad with plain and with non-temporal stores."""
    offered = {line.split()[0] for line in output_of("likwid-bench", "-a").splitlines() if line.strip()}
    suffixes = SUFFIXES.get(instructions, [""])
    wanted = ["clload", *(f"load{suffix}" for suffix in suffixes)]
    wanted += [f"{kernel}{suffixes[0]}" for kernel in ("ddot", "stream", "stream_mem")]
    return [kernel for kernel in wanted if kernel in offered]


def measure_likwid(kernel: str, like: Measurement) -> float:
    """With our threads and buffer size, for about a quarter of a second."""
    passes = max(10, round(like.bytes_per_s / 4 / like.buffer_bytes))
    workload = f"N:{like.buffer_bytes // 1000}kB:{like.threads}"
    text = output_of("likwid-bench", "-t", kernel, "-i", str(passes), "-w", workload)
    found = re.search(r"^MByte/s:\s+([\d.]+)", text, re.MULTILINE)
    if not found:
        sys.exit(f"likwid-bench -t {kernel} printed no rate")
    return float(found[1]) * 1e6


def median_ratio(pairs: list[tuple[float, float]]) -> float:
    return statistics.median(ours / theirs for ours, theirs in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="build/tokentail")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for program, remedy in ((args.binary, "run make"), ("likwid-bench", "install likwid")):
        if not shutil.which(program):
            parser.error(f"{program} is missing: {remedy}")

    # A shared host's rate swings within seconds, so each of their runs is paired with one of ours.
    kernels = choose_kernels(measure_ours(args.binary).instructions)
    pairs: dict[str, list[tuple[float, float]]] = {kernel: [] for kernel in kernels}
    for _ in range(args.rounds):
        for kernel in kernels:
            ours = measure_ours(args.binary)
            pairs[kernel].append((ours.bytes_per_s, measure_likwid(kernel, ours)))

    print("kernel              our best GB/s  its best GB/s  median ratio")
    for kernel, rates in pairs.items():
        our_best, its_best = (max(side) / 1e9 for side in zip(*rates, strict=True))
        print(f"{kernel:18} {our_best:14.1f} {its_best:14.1f} {median_ratio(rates):13.2f}")
    least = min(map(median_ratio, pairs.values()))
    print(f"ratio to the strongest kernel: {least:.2f} (target {TARGET_RATIO})")
    return 0 if least >= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
