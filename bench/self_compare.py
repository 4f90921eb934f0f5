"""Compares one real llama-server with itself, interleaved. Every regression found is a false one.

It needs the lab. The runs are kept in FOLDER and count on a later call, so it can be run in pieces.
"""

import argparse
import collections
import contextlib
import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from rig import DEFAULT_BINARY, Line, percentile, print_head, print_row

LAB = str(Path(__file__).parents[1] / "tests" / "lab" / "lab")
COMPARISONS, MOST_REGRESSIONS = 20, 2
LOAD = ["-n", "12", "--prompt", "Count to ten.", "--max-tokens", "5", "--fixed-length"]
# Both sides get each prompt, and the second would find it in the one server's cache.
NO_CACHE = ["--extra", '{"cache_prompt":false}']


@contextlib.contextmanager
def running_server() -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    model = Path(subprocess.check_output([LAB, "path"], text=True).strip()) / "models" / "model-q4_0.gguf"
    command = [LAB, "llama-server", str(port), "--model", str(model), "-t", "1", "-np", "1", "-c", "512"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def compare(binary: str, *arguments: str) -> Line:
    done = subprocess.run(
        [binary, "compare", *arguments, "--json"], capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1, 4):
        sys.exit(f"compare ended with {done.returncode}: {done.stderr}")
    result: Line = json.loads(done.stdout)
    return result


def report(results: list[Line]) -> int:
    verdicts = collections.Counter(result["verdict"] for result in results)
    print(f"{len(results)} comparisons: {dict(verdicts)}")
    print_head("Metric", "Intervals that hold 0", "Median width", "The base's own figure, ms")
    for name in ("ttft.p50", "tpot.p50", "ttlt.p50"):
        rows = [row for result in results for row in result["metrics"] if row["name"] == name]
        changes, bases = [row["change"] for row in rows], [row["base"] for row in rows]
        width = percentile([change["high"] - change["low"] for change in changes], 0.5)
        held = sum(change["low"] <= 0 <= change["high"] for change in changes)
        print_row(name, held, f"{width:.1%}", f"{min(bases):.0f} to {max(bases):.0f}")
    return verdicts["fail"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--at-most", type=int, default=COMPARISONS, help="comparisons to add in this call")
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    chosen = parser.parse_args()
    chosen.folder.mkdir(parents=True, exist_ok=True)
    paths = [chosen.folder / f"self-{number:02}.jsonl" for number in range(COMPARISONS)]
    if missing := [path for path in paths if not path.exists()][: chosen.at_most]:
        with running_server() as url:
            for path in missing:
                compare(chosen.binary, url, url, *LOAD, *NO_CACHE, "--wait", "60s", "-o", str(path))
    regressions = report([compare(chosen.binary, str(path)) for path in paths if path.exists()])
    sys.exit(regressions > MOST_REGRESSIONS)


if __name__ == "__main__":
    main()
