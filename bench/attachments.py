"""Whether images and audio delay stamps or sends, against the sim's truth log. Needs Linux and two cores.

The sim has one core. tokentail has the other, for both its measuring thread and the one that makes the files.
"""

import argparse
import itertools
import os
import subprocess
import sys

from rig import DEFAULT_BINARY, percentile, print_head, print_row, read_lines, running_sim

LOADS = ["", "--images 1024x768", "--images 2048x2048", "--audio 60s", "--images 1024x768 --libcurl"]


def measure(binary: str, sim_core: int, options: list[str]) -> list[str]:
    with running_sim(["taskset", "-c", str(sim_core), binary], "--gap", "20ms") as sim:
        path = sim.folder / "run.jsonl"
        subprocess.run([binary, "run", sim.url, *options, "-o", path], capture_output=True, check=True)
        lines = read_lines(path)
    salt = next(line["salt"] for line in lines if line["kind"] == "protocol")
    truth = {line["id"]: line for line in sim.truth}
    requests = [line for line in lines if line["kind"] == "request" and not line.get("warmup")]
    errors_us = []
    for request in requests:
        times = zip(
            request["chunks"]["after_due_us"], truth[f"{salt}-{request['id']}"]["written_us"], strict=True
        )
        lags = [ours - its for ours, its in times]
        errors_us += [abs(after - before) for before, after in itertools.pairwise(lags)]
    late_us = [request["late_us"] for request in requests]
    return [
        f"{len(errors_us):,}",
        *(f"{percentile(errors_us, share):,.0f}" for share in (0.5, 0.99)),
        f"{sum(len(request['chunks'].get('merged', [])) for request in requests):,}",
        *(f"{percentile(late_us, share):,.0f}" for share in (0.5, 0.95, 1)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--rate", type=int, default=20)
    options = parser.parse_args()
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        parser.error("this needs Linux and two cores")
    client_core, *_, sim_core = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {client_core})
    print("Times are in µs.\n")
    print_head("each request", "gaps", "gap error p50", "p99", "merged chunks", "send late p50", "p95", "max")
    for load in LOADS:
        words = f"--rate {options.rate} -n {options.requests} --max-tokens 50 {load}".split()
        print_row(f"`{load}`" if load else "text alone", *measure(options.binary, sim_core, words))
    return 0


if __name__ == "__main__":
    sys.exit(main())
