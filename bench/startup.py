"""The time from starting the program until the sim has read its first generating request.

The floors are programs that do nothing, started the same way and timed until they have exited.
"""

import argparse
import shutil
import subprocess
import sys
import time

from rig import DEFAULT_BINARY, percentile, print_head, print_row, running_sim

TARGET_MS = 10
DEFAULT = "`run URL`, detection included"


def start_and_wait(command: list[str]) -> tuple[float, float]:
    """Returns when it began and ended, in ms of the truth log's clock."""
    began_ms = time.clock_gettime(time.CLOCK_MONOTONIC) * 1000
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return began_ms, time.clock_gettime(time.CLOCK_MONOTONIC) * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=300)
    options = parser.parse_args()
    floors = {
        "floor: `true`, to its exit": [shutil.which("true") or "true"],
        "floor: `tokentail --version`, to its exit": [options.binary, "--version"],
    }
    runs = {DEFAULT: [], "`run URL --libcurl`": ["--libcurl"]}
    times_ms: dict[str, list[float]] = {name: [] for name in (*floors, *runs)}
    began: dict[str, tuple[str, float]] = {}
    with running_sim([options.binary], "--ttft", "0ms", "--gap", "0ms") as sim:
        run = [options.binary, "run", sim.url, "-n", "1", "--warmup", "0", "--max-tokens", "2"]
        # The cases take turns, so that a slow spell of the machine hits them all.
        for _ in range(options.rounds):
            for name, command in floors.items():
                began_ms, ended_ms = start_and_wait(command)
                times_ms[name].append(ended_ms - began_ms)
            for name, flags in runs.items():
                tag = str(len(began))
                command = [*run, *flags, "-H", f"X-Request-Id: {tag}", "-o", f"{sim.folder}/{tag}.jsonl"]
                began[tag] = name, start_and_wait(command)[0]
    for line in sim.truth:
        name, began_ms = began[line["id"]]
        times_ms[name].append(line["received_us"] / 1000 - began_ms)

    print_head("start to first request, ms", "n", "p50", "p95", "p99", "max")
    for name, values in times_ms.items():
        print_row(name, len(values), *(f"{percentile(values, share):.2f}" for share in (0.5, 0.95, 0.99, 1)))
    p95_ms = percentile(times_ms[DEFAULT], 0.95)
    print(f"\nThe p95 of `run URL` is {p95_ms:.2f} ms; the target is under {TARGET_MS}.")
    return int(p95_ms >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
