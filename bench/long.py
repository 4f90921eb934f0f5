"""The commands that read large files, and `why` on made-up weeks of a proxy's files.

usage: long.py [--binary PATH] size [MILLIONS_OF_GAPS...]    by default 10 and 100
       long.py [--binary PATH] weeks [SEED...]               by default 1 to 5

Each week is made twice: healthy, and with one episode of each kind in made_traffic.py. `why` reads it under
a cap of 200 MB on its address space, so give it a build without sanitizers.
It needs GNU time and 3.5 GB of temporary disk, and exits with 1 on a false episode or a wrong cause.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import made_traffic as made
from rig import DEFAULT_BINARY, print_head, print_row

CAP_BYTES = 200 * 10**6
BUDGET = "ttft.p95<300ms,gap.p99<80ms,tpot.p95<30ms,errors<1%"
# A queue takes a while to build up and to drain.
MOST_EDGE_ERROR_S = 5 * made.MINUTE


@dataclass
class Cost:
    out: str
    wall_s: float
    cpu_s: float
    peak_mb: float

    def cells(self) -> list[str]:
        return [f"{self.wall_s:.1f}", f"{self.cpu_s:.1f}", f"{self.peak_mb:.0f}"]


def measure(binary: str, *arguments: object) -> Cost:
    capped = ["sh", "-c", f'ulimit -v {CAP_BYTES // 1024} && exec "$@"', "sh"]
    command = ["/usr/bin/time", "-f", "%e %U %S %M", *capped, binary, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1, 4):
        sys.exit(done.stderr)
    wall_s, user_s, system_s, peak_kib = map(float, done.stderr.split()[-4:])
    return Cost(done.stdout, wall_s, user_s + system_s, peak_kib * 1024 / 1e6)


def sizes(binary: str, millions: list[int]) -> None:
    print_head("million gaps", "command", "wall, s", "CPU, s", "peak memory, MB")
    for count in millions:
        with tempfile.TemporaryDirectory() as folder:
            base, new = Path(folder, "base.jsonl"), Path(folder, "new.jsonl")
            made.write_load(base, count * 10**6, 1)
            made.write_load(new, count * 10**6, 2)
            for command in (
                ["show", base],
                ["why", base],
                ["check", base, "--budget", BUDGET],
                ["compare", base, new],
                ["report", base, "-o", Path(folder, "report.html")],
            ):
                costs = sorted((measure(binary, *command) for _ in range(3)), key=lambda cost: cost.cpu_s)
                print_row(count, f"`{command[0]}`", *costs[1].cells())


def span_of(told: dict[str, Any]) -> tuple[float, float]:
    return told["from_unix_us"] / 1e6 - made.MONDAY_UNIX_S, told["to_unix_us"] / 1e6 - made.MONDAY_UNIX_S


def judge(planted: made.Episode, told: dict[str, Any]) -> str:
    source = None if planted.replica is None else made.name_of(planted.replica)
    cause = told["cause"]["id"] if told["cause"] else told["error"]
    if cause == "uneven-replicas" and cause not in made.KINDS[planted.kind][1]:
        cause = None
    from_s, to_s = span_of(told)
    if (cause and cause not in made.KINDS[planted.kind][1]) or told["source"] not in (source, None):
        return "wrong"
    is_on_time = max(abs(from_s - planted.from_s), abs(to_s - planted.to_s)) <= MOST_EDGE_ERROR_S
    return "right" if cause and told["source"] == source and is_on_time else "in part"


def score(fleet: made.Fleet, episodes: list[dict[str, Any]]) -> Counter[str]:
    """In part: without its cause or its replica, in pieces, or with an edge over five minutes off."""
    counts, left = Counter[str](), list(episodes)
    for planted in fleet.episodes:
        views = [
            told for told in left if span_of(told)[0] < planted.to_s and span_of(told)[1] > planted.from_s
        ]
        left = [told for told in left if told not in views]
        verdicts = {judge(planted, told) for told in views}
        verdict = (
            "wrong" if "wrong" in verdicts else "in part" if len(views) > 1 else min(verdicts or {"missed"})
        )
        counts[verdict] += 1
        if verdict != "right":
            print(f"{verdict}: {planted}: {[told['summary'] for told in views]}", file=sys.stderr)
    for told in left:
        counts["false"] += 1
        print(f"false: {told['summary']}; {told['change']}", file=sys.stderr)
    return counts


def weeks(binary: str, seeds: list[int]) -> bool:
    verdicts = ["right", "in part", "missed", "wrong", "false"]
    print_head("seed", "planted", "requests", "files", *verdicts, "wall, s", "CPU, s", "peak memory, MB")
    total = Counter[str]()
    for seed in seeds:
        for kinds in ([], list(made.KINDS)):
            with tempfile.TemporaryDirectory() as scratch:
                fleet, folder = made.draw_fleet(seed, kinds), Path(scratch, "calls")
                made.write_files(folder, fleet, seed)
                cost = measure(binary, "why", folder, "--json")
            told = json.loads(cost.out)
            counts = score(fleet, told["episodes"])
            size = f"{told['windows']['requests']:,}", told["windows"]["files"]
            print_row(seed, len(kinds), *size, *(counts[verdict] for verdict in verdicts), *cost.cells())
            total += counts
    print_row(
        "all", len(seeds) * len(made.KINDS), "", "", *(total[verdict] for verdict in verdicts), "", "", ""
    )
    return not total["wrong"] and not total["false"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("what", choices=["size", "weeks"])
    parser.add_argument("numbers", nargs="*", type=int)
    options = parser.parse_args()
    if options.what == "weeks":
        return 0 if weeks(options.binary, options.numbers or [1, 2, 3, 4, 5]) else 1
    sizes(options.binary, options.numbers or [10, 100])
    return 0


if __name__ == "__main__":
    sys.exit(main())
