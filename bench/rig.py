"""What the benchmarks share: the sim with its truth log, percentiles and tables."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DEFAULT_BINARY = str(Path(__file__).parents[1] / "build" / "tokentail")
Line = dict[str, Any]


@dataclass
class Sim:
    port: int
    folder: Path
    truth: list[Line] = field(default_factory=list)  # filled once the sim has stopped

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def read_lines(path: Path) -> list[Line]:
    return [json.loads(line) for line in path.read_text().splitlines()]


@contextlib.contextmanager
def running_sim(launcher: Sequence[str], *options: str) -> Iterator[Sim]:
    """`launcher` is the binary, after whatever pins it."""
    with tempfile.TemporaryDirectory() as name:
        truth_path = Path(name) / "truth.jsonl"
        command = [*launcher, "sim", "--port", "0", "--truth", str(truth_path), *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                sim = Sim(int(process.stdout.readline().rpartition(":")[2]), Path(name))
                yield sim
            finally:
                process.terminate()
        sim.truth = read_lines(truth_path)


def percentile(values: Sequence[float], share: float) -> float:
    ordered = sorted(values)
    low, part = divmod(share * (len(ordered) - 1), 1)
    below, above = ordered[int(low)], ordered[min(int(low) + 1, len(ordered) - 1)]
    return below + part * (above - below)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")
