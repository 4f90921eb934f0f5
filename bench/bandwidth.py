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

    ours, theirs = [], []
    print("round  tokentail GB/s  likwid GB/s  ratio  its best kernel")
    for number in range(1, args.rounds + 1):
        measured = measure_ours(args.binary)
        rate, kernel = max((measure_likwid(k, measured), k) for k in choose_kernels(measured.instructions))
        ours.append(measured.bytes_per_s)
        theirs.append(rate)
        print(f"{number:5}  {ours[-1] / 1e9:14.1f}  {rate / 1e9:11.1f}  {ours[-1] / rate:5.2f}  {kernel}")
    median_ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    best_ratio = max(ours) / max(theirs)
    print(f"median ratio {median_ratio:.2f}, best to best {best_ratio:.2f}, target {TARGET_RATIO}")
    return 0 if min(median_ratio, best_ratio) >= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
