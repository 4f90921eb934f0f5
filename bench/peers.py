"""Remakes the tables of docs/peers.md: what a chunk costs each tool, and how each reads a planted truth.

Needs two quiet cores, a build with -DTT_TESTS=ON, and bench/peers/install. Takes about six minutes.
"""

import argparse
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import peer_meter
import peer_tools as tools
from rig import DEFAULT_BINARY, percentile, print_head, print_row, running_sim

NATIVE = [tools.BARE, tools.TOKENTAIL, tools.VLLM_RUST]
PYTHON = [tools.VLLM, tools.AIPERF, tools.GUIDELLM, tools.INFERENCE_PERF]
STREAMS, TOKENS, SHORT_WAVES, LONG_WAVES, NATIVE_ROUNDS = 64, 100, 1, 5, 3
PLAIN = ["--ttft", "50ms", "--gap", "20ms"]
PLANTED = [
    "--ttft",
    "200ms",
    "--gap",
    "20ms",
    "--fault",
    "early-role",
    "--fault",
    "stall=300ms,every=8,at=20",
    "--fault",
    "error,every=15",
]
PLANTED_LOAD = tools.Load(STREAMS, 2 * STREAMS, 50)

Results = dict[str, dict[str, float]]


def cost(tool: tools.Tool, core: int, waves: int) -> dict[str, float]:
    with running_sim([DEFAULT_BINARY], *PLAIN) as sim:
        used = peer_meter.run(tool, sim, tools.Load(STREAMS, waves * STREAMS, TOKENS), core)
    chunks = sum(len(line["written_us"]) for line in sim.truth if line["outcome"] == "ok")
    if chunks < waves * STREAMS * TOKENS:
        sys.exit(f"{tool.name} read only {chunks} chunks")
    return used | {"chunks": chunks}


def reading(tool: tools.Tool, core: int) -> dict[str, float]:
    with running_sim([DEFAULT_BINARY], *PLANTED) as sim:
        peer_meter.run(tool, sim, PLANTED_LOAD, core)
        printed = tool.printed(sim.folder)
    good = [line for line in sim.truth if line["outcome"] == "ok"]
    true_ms = {
        "ttft": [(line["written_us"][0] - line["received_us"]) / 1000 for line in good],
        "gap": [(b - a) / 1000 for line in good for a, b in itertools.pairwise(line["written_us"])],
    }
    errors = {
        f"{metric}.{name}": printed[f"{metric}.{name}"] - percentile(values, share)
        for metric, values in true_ms.items()
        for name, share in {"p50": 0.5, "p99": 0.99, "max": 1}.items()
        if f"{metric}.{name}" in printed
    }
    return errors | {"failed": len(sim.truth) - printed["ok"], "truly_failed": len(sim.truth) - len(good)}


def rounds(tool: tools.Tool) -> range:
    return range(1 if tool.is_python else NATIVE_ROUNDS)


def steps(core: int) -> dict[str, Callable[[], dict[str, float]]]:
    """The native tools take turns, so that drift falls on all of them."""
    plan: dict[str, Callable[[], dict[str, float]]] = {}
    for turn, tool, waves in itertools.product(
        range(NATIVE_ROUNDS), NATIVE + PYTHON, (SHORT_WAVES, LONG_WAVES)
    ):
        if turn in rounds(tool):
            plan[f"{tool.name}/{turn}/{waves}"] = partial(cost, tool, core, waves)
    return plan | {tool.name: partial(reading, tool, core) for tool in NATIVE + PYTHON if tool.figures}


def chunk_costs_us(results: Results, tool: tools.Tool) -> list[float]:
    pairs = [
        [results[f"{tool.name}/{turn}/{waves}"] for waves in (SHORT_WAVES, LONG_WAVES)]
        for turn in rounds(tool)
    ]
    return [
        1e6 * (long["later_cpu_s"] - short["later_cpu_s"]) / (long["chunks"] - short["chunks"])
        for short, long in pairs
    ]


def print_costs(results: Results) -> None:
    bare_us, our_us = (median(chunk_costs_us(results, tool)) for tool in (tools.BARE, tools.TOKENTAIL))
    print_head(
        "Tool",
        "CPU a chunk, µs",
        "÷ bare loop",
        "tokentail ÷ it",
        "Start-up CPU, s",
        "Peak memory, MB",
    )
    for tool in NATIVE + PYTHON:
        costs_us = chunk_costs_us(results, tool)
        us, short = median(costs_us), results[f"{tool.name}/0/{SHORT_WAVES}"]
        print_row(
            tool.name,
            f"{us:.1f}" + (f" ({min(costs_us):.1f} to {max(costs_us):.1f})" if len(costs_us) > 1 else ""),
            f"{us / bare_us:.2f}",
            "" if tool is tools.TOKENTAIL else f"{our_us / us:.3f}",
            f"{max(short['cpu_s'] - short['chunks'] * us / 1e6, 0):.2f}",
            f"{results[f'{tool.name}/0/{LONG_WAVES}']['peak_mb']:,.1f}",
        )


def print_readings(results: Results) -> None:
    names = ["ttft.p50", "ttft.p99", "gap.p50", "gap.p99", "gap.max"]
    print_head("Error, ms", "TTFT p50", "TTFT p99", "Gap p50", "Gap p99", "The stall", "Failures seen")
    for tool in NATIVE + PYTHON:
        if errors := results.get(tool.name):
            cells = (f"{errors[name]:+.3f}" if name in errors else "not kept" for name in names)
            print_row(tool.name, *cells, f"{errors['failed']:.0f} of {errors['truly_failed']:.0f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, help="a file for the results so far; steps in it are not repeated"
    )
    parser.add_argument("--seconds", type=float, help="start no step after this long, and exit with 4")
    parser.add_argument("--native", action="store_true", help="leave out the Python tools")
    options = parser.parse_args()
    if options.native:
        PYTHON.clear()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2 or not tools.TOKENIZER.exists():
        sys.exit("this needs two cores, and the tools that bench/peers/install sets up")
    # The sim inherits this core.
    os.sched_setaffinity(0, {cores[0]})
    results: Results = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    began = time.monotonic()
    for name, step in steps(cores[-1]).items():
        if name in results:
            continue
        if options.seconds and time.monotonic() > began + options.seconds:
            return 4
        results[name] = step()
        print(f"{time.monotonic() - began:4.0f} s  {name}", file=sys.stderr)
        if options.keep:
            options.keep.write_text(json.dumps(results))
    print_costs(results)
    print()
    print_readings(results)
    return 0


if __name__ == "__main__":
    sys.exit(main())
