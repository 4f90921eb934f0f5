"""Kills, stops and starves each live command, its server and its disk, and runs each at ten times its size.

    python3 bench/shake_days.py [days|sizes] [--only REGEX] [--binary PATH] [--jobs N]

Linux only. It prints a table, and exits with 1 on any miss.
"""

import argparse
import re
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from pathlib import Path

from rig import DEFAULT_BINARY, print_head, print_row
from shake.commands import COMMANDS
from shake.mishaps import live_through, pairs
from shake.scene import MissError, new_scene
from shake.sizes import SIZES, cost_of, judge

DAYS = list(pairs(COMMANDS))


def miss_of_day(binary: str, index: int) -> str:
    command, mishap = DAYS[index]
    with new_scene(binary) as scene:
        try:
            live_through(scene, command, mishap)
        except MissError as miss:
            return f"{command.name}: {' '.join(str(miss).split())}"
    return ""


def shake_days(binary: str, only: str, jobs: int) -> int:
    chosen = [
        i for i, (command, mishap) in enumerate(DAYS) if re.search(only, f"{mishap.name}: {command.name}")
    ]
    missed = 0
    print_head("mishap", "commands", "misses")
    with ProcessPoolExecutor(jobs) as pool:
        results = zip(chosen, pool.map(miss_of_day, [binary] * len(chosen), chosen), strict=True)
        for name, group in groupby(results, lambda result: DAYS[result[0]][1].name):
            misses = [miss for _, miss in group]
            print_row(name, len(misses), "<br>".join(filter(None, misses)) or "none")
            missed += sum(map(bool, misses))
    print(f"\n{len(chosen)} scenarios, {missed} missed\n")
    return missed


def shake_sizes(binary: str, only: str) -> int:
    missed = 0
    print_head("ten times the", "from", "CPU, s", "peak memory, MiB", "descriptors", "miss")
    for size in (size for size in SIZES if re.search(only, size.name)):
        cells, verdict = ["", "", ""], "none"
        try:
            with new_scene(binary) as first, new_scene(binary) as second:
                usual, large = cost_of(first, size, size.usual), cost_of(second, size, 10 * size.usual)
            cells = [
                f"{usual.cpu_s:.2f} → {large.cpu_s:.2f} ({large.cpu_s / usual.cpu_s:.1f}×)",
                f"{usual.memory_kib >> 10} → {large.memory_kib >> 10}",
                f"{usual.files} → {large.files}",
            ]
            judge(size, usual, large)
        except MissError as miss:
            verdict, missed = " ".join(str(miss).split()), missed + 1
        print_row(size.name, size.usual, *cells, verdict)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=["days", "sizes"])
    parser.add_argument("--only", default="", help="matches 'MISHAP: COMMAND', or a size's name")
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("--jobs", type=int, default=8, help="scenarios at once; they mostly wait")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that each scene stops what it started
    binary = str(Path(options.binary).resolve())
    missed = shake_days(binary, options.only, options.jobs) if options.part != "sizes" else 0
    missed += shake_sizes(binary, options.only) if options.part != "days" else 0
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
