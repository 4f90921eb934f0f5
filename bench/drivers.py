"""Sets the libllama driver's decode rate against llama-bench's, then shows what several sequences buy.

Both decode the same number of tokens after a prompt of the same length, with the same threads and attention,
in rounds whose order alternates. llama-bench samples nothing, so the driver pays for that alone.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import DEFAULT_BINARY, Line, print_head, print_row

LAB = Path(__file__).parents[1] / "tests" / "lab" / "lab"
REPEATS = 2
TOLERANCE = 0.05


def run_driver(chosen: argparse.Namespace, streams: int, requests: int) -> Line:
    options = {
        "--driver": "libllama",
        "--model-threads": chosen.threads,
        "--driver-option": "flash_attention=on",
        "--prompt": "Describe how paper is made.",
        "--max-tokens": chosen.tokens + 1,  # the first comes out of the prefill
        "-c": streams,
        "-n": requests,
        "--warmup": 0,
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [chosen.binary, "run", chosen.model, "--fixed-length", "--json", "-o", f"{folder}/run"]
        command += [str(word) for option in options.items() for word in option]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    summary: Line = json.loads(done.stdout)
    return summary


def run_peer(chosen: argparse.Namespace, depth: int) -> float:
    options = {"-m": chosen.model, "-t": chosen.threads, "-fa": 1, "-p": 0, "-d": depth, "-n": chosen.tokens}
    command = [chosen.llama_bench, "-r", str(REPEATS), "-o", "json"]
    command += [str(word) for option in options.items() for word in option]
    return float(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))[0]["avg_ts"])


def compare(chosen: argparse.Namespace) -> float:
    """Returns the median of the rounds' ratios."""
    print_head("round", "driver, tokens/s", "llama-bench, tokens/s", "ratio")
    ratios, depth = [], 0
    for index in range(chosen.rounds):
        peer = run_peer(chosen, depth) if index % 2 else None
        summary = run_driver(chosen, 1, REPEATS)
        ours, depth = summary["decode_tokens_per_s"]["mean"], summary["tokens"]["prompt"] // REPEATS
        peer = peer or run_peer(chosen, depth)
        ratios.append(ours / peer)
        print_row(index + 1, f"{ours:.1f}", f"{peer:.1f}", f"{ratios[-1]:.3f}")
    return float(statistics.median(ratios))


def show_batching(chosen: argparse.Namespace) -> None:
    print_head("sequences", "TTFT p50, ms", "gap p50, ms", "each, tokens/s", "together, tokens/s")
    for streams in chosen.sequences:
        summary = run_driver(chosen, streams, streams)
        each = summary["decode_tokens_per_s"]["mean"]
        ttft_ms, gap_ms = summary["ttft_ms"]["p50"], summary["gap_ms"]["p50"]
        print_row(streams, f"{ttft_ms:.0f}", f"{gap_ms:.1f}", f"{each:.1f}", f"{each * streams:.1f}")


def main() -> None:
    lab = Path(subprocess.check_output([LAB, "path"], text=True).strip())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("--model", default=str(lab / "models" / "model-q8_0.gguf"))
    parser.add_argument("--llama-bench", default=str(lab / "env" / "bin" / "llama-bench"))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=48)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--sequences", type=int, nargs="*", default=[1, 2, 4, 8])
    chosen = parser.parse_args()
    ratio = compare(chosen)
    print(f"\nmedian ratio {ratio:.3f}\n")
    show_batching(chosen)
    if abs(ratio - 1) > TOLERANCE:
        sys.exit(f"the driver is not within {TOLERANCE:.0%} of llama-bench")


if __name__ == "__main__":
    main()
