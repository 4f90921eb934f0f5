"""Sets the libllama driver's decode rate against llama-bench's, then shows what several sequences buy.

Both decode the same number of tokens after a prompt of the same length, with the same threads and attention,
first in turn, then at once on one core. llama-bench samples nothing, so the driver pays for that alone.
"""

import argparse
import json
import operator
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import DEFAULT_BINARY, Line, percentile, print_head, print_row, read_lines

LAB = Path(__file__).parents[1] / "tests" / "lab" / "lab"
REPEATS, SHARED_REPEATS, BATCHED_TOKENS, RESAMPLES = 6, 16, 24, 2000
TOLERANCE = 0.05
Round = tuple[list[float], list[float]]  # the rates of the driver, and of llama-bench


def words(options: Line) -> list[str]:
    return [str(word) for option in options.items() for word in option]


def run_driver(chosen: argparse.Namespace, streams: int, requests: int, tokens: int) -> list[Line]:
    options = {
        "--driver": "libllama",
        "--model-threads": chosen.threads,
        "--driver-option": "flash_attention=on",
        "--prompt": "Describe how paper is made.",
        "--max-tokens": tokens + 1,  # the first comes out of the prefill
        "-c": streams,
        "-n": requests,
        "--warmup": 0,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.jsonl"
        command = [chosen.binary, "run", chosen.model, "--fixed-length", "-o", str(path), *words(options)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return [line for line in read_lines(path) if line["kind"] == "request"]


def decode_rate(request: Line) -> float:
    times_us, counts = request["chunks"]["after_due_us"], request["chunks"]["tokens"]
    return float(sum(counts[1:]) * 1e6 / (times_us[-1] - times_us[0]))


def run_tool(chosen: argparse.Namespace, name: str, options: Line) -> str:
    command = [str(chosen.tools / name), "-m", chosen.model, "-t", str(chosen.threads), *words(options)]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)


def run_peer(chosen: argparse.Namespace, depth: int, repeats: int) -> list[float]:
    options = {"-fa": 1, "-p": 0, "-d": depth, "-n": chosen.tokens, "-r": repeats, "-o": "json"}
    return list(json.loads(run_tool(chosen, "llama-bench", options))[0]["samples_ts"])


def pooled(rounds: Sequence[Round], share: float) -> tuple[float, float]:
    ours, peers = ([rate for pair in rounds for rate in pair[side]] for side in (0, 1))
    return percentile(ours, share), percentile(peers, share)


def in_turn(chosen: argparse.Namespace, depth: int, index: int) -> Round:
    peers = run_peer(chosen, depth, REPEATS) if index % 2 else None
    ours = [decode_rate(request) for request in run_driver(chosen, 1, REPEATS, chosen.tokens)]
    return ours, peers or run_peer(chosen, depth, REPEATS)


def on_one_core(chosen: argparse.Namespace, depth: int) -> Round:
    """The kernel interleaves the two every few milliseconds, so a slow spell of the machine hits both."""
    assert sys.platform == "linux"
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    with ThreadPoolExecutor(1) as pool:
        peers = pool.submit(run_peer, chosen, depth, SHARED_REPEATS)
        ours = [decode_rate(request) for request in run_driver(chosen, 1, SHARED_REPEATS, chosen.tokens)]
    os.sched_setaffinity(0, cores)
    return ours, peers.result()


def report(name: str, rounds: Sequence[Round], share: float) -> float:
    """Returns the ratio. Its interval resamples whole rounds."""
    chance = random.Random(0)
    ours, peer = pooled(rounds, share)
    ratios = [
        operator.truediv(*pooled(chance.choices(rounds, k=len(rounds)), share)) for _ in range(RESAMPLES)
    ]
    interval = f"{percentile(ratios, 0.025):.3f} to {percentile(ratios, 0.975):.3f}"
    print_row(name, f"{ours:.1f}", f"{peer:.1f}", f"{ours / peer:.3f}", interval)
    return ours / peer


def compare(chosen: argparse.Namespace) -> float:
    """Returns the ratio of the medians, by the steadiest method that ran."""
    depth, ratio = run_driver(chosen, 1, 1, 1)[0]["prompt_tokens"], 1.0
    print_head("tokens/s", "driver", "llama-bench", "ratio", "95% interval")
    if chosen.rounds:
        rounds = [in_turn(chosen, depth, index) for index in range(chosen.rounds)]
        ratio = report("in turn, median", rounds, 0.5)
        # Other work on the machine only slows a sample, so the fast end is the steadier figure.
        report("in turn, p90", rounds, 0.9)
    if chosen.shared_rounds and chosen.threads == 1 and sys.platform == "linux":
        rounds = [on_one_core(chosen, depth) for _ in range(chosen.shared_rounds)]
        ratio = report("sharing one core, median", rounds, 0.5)
    return ratio


def run_batched_peer(chosen: argparse.Namespace, depth: int, streams: int) -> float:
    options = {
        "-fa": "on",
        "-npp": depth,
        "-ntg": BATCHED_TOKENS,
        "-npl": streams,
        "--output-format": "jsonl",
    }
    lines = run_tool(chosen, "llama-batched-bench", options).splitlines()
    return float(next(json.loads(line) for line in lines if line.startswith("{"))["speed_tg"])


def show_batching(chosen: argparse.Namespace) -> None:
    print_head("sequences", "TTFT, ms", "each, tokens/s", "together", "llama-batched-bench, together")
    for streams in chosen.sequences:
        requests = run_driver(chosen, streams, streams, BATCHED_TOKENS)
        rates = [decode_rate(request) for request in requests]
        ttft_ms = percentile([request["chunks"]["after_due_us"][0] / 1e3 for request in requests], 0.5)
        peer = run_batched_peer(chosen, requests[0]["prompt_tokens"], streams)
        print_row(
            streams, f"{ttft_ms:.0f}", f"{sum(rates) / streams:.1f}", f"{sum(rates):.1f}", f"{peer:.1f}"
        )


def main() -> None:
    lab = Path(subprocess.check_output([LAB, "path"], text=True).strip())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("--model", default=str(lab / "models" / "model-q8_0.gguf"))
    parser.add_argument("--tools", type=Path, default=lab / "env" / "bin", help="the folder of llama-bench")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=16)
    parser.add_argument("--shared-rounds", type=int, default=6)
    parser.add_argument("--sequences", type=int, nargs="*", default=[1, 2, 4, 8])
    chosen = parser.parse_args()
    ratio = compare(chosen)
    if chosen.sequences:
        print()
        show_batching(chosen)
    if abs(ratio - 1) > TOLERANCE:
        sys.exit(f"the driver is not within {TOLERANCE:.0%} of llama-bench")


if __name__ == "__main__":
    main()
