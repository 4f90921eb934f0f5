"""Plants faults on the lab's servers, and records a run of each: python3 -m bench.blind DIR --model GGUF.

It writes DIR/NAME.jsonl and DIR/manifest.json, and does not score. It needs a quiet Linux machine, root,
nginx, ip and version 1 cgroups. The loads are sized for a model as fast as DistilGPT2 at Q8_0.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from .cases import CASES, HEALTHY, Case
from .rig import ROOT, Rig, Summary


def record(rig: Rig, case: Case, run: Path) -> Summary:
    with ExitStack() as rig.undo:
        return rig.measure(case.plant(rig), case.load, run)


def figure(summary: Summary, name: str) -> float:
    group, key = name.split(".")
    return float(summary[group][key])


def judge(case: Case, summary: Summary, references: list[Summary]) -> tuple[str, str]:
    """A fault counts only if each figure that it should hurt is well above that of the median healthy run."""
    failed = summary["requests"]["failed"]
    if failed and "requests.failed" not in case.bites:
        return "failed", str(summary["errors"])
    status, notes = "ran", []
    for name, times in case.bites.items():
        seen = figure(summary, name)
        healthy = statistics.median(figure(reference, name) for reference in references)
        notes.append(f"{name} {seen:.0f} against {healthy:.0f}")
        if seen <= healthy * times:
            status = "skipped"
    usual = ", ".join(f"{name} {figure(summary, name):.0f}" for name in ("ttft_ms.p50", "tpot_ms.p50"))
    return status, ", ".join(notes) or usual


def attempt(rig: Rig, case: Case, out: Path, references: list[Summary]) -> tuple[str, str]:
    run = out / f"{case.name}.jsonl"
    run.unlink(missing_ok=True)
    try:
        if case.bites and not references:
            plain = next(other for other in HEALTHY if other.server == case.server)
            references.append(record(rig, plain, rig.scratch / "reference.jsonl"))
        summary = record(rig, case, run)
        status, note = judge(case, summary, references)
        if case.expected == "healthy" and status == "ran":
            references.append(summary)
        return status, note
    except (OSError, RuntimeError, TypeError, subprocess.SubprocessError) as error:
        return "failed", f"{type(error).__name__}: {error}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench.blind", description=__doc__)
    parser.add_argument("out", metavar="DIR", type=Path)
    parser.add_argument("--binary", metavar="PATH", type=Path, default=ROOT / "build/tokentail")
    parser.add_argument("--model", metavar="GGUF", type=Path, required=True)
    parser.add_argument("--only", metavar="NAME", nargs="+", choices=[case.name for case in CASES])
    args = parser.parse_args()
    for path in args.binary, args.model:
        if not path.is_file():
            parser.error(f"{path} is not a file")
    args.out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up too

    manifest: list[dict[str, str]] = []
    references: dict[str, list[Summary]] = {case.server: [] for case in CASES}
    # /tmp may be memory, from which weights cannot be evicted.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, ExitStack() as lasting:
        rig = Rig(args.binary.resolve(), args.model.resolve(), Path(scratch), lasting)
        for case in CASES:
            if args.only and case.name not in args.only:
                continue
            start = time.monotonic()
            status, note = attempt(rig, case, args.out, references[case.server])
            print(f"{case.name}: {status} in {time.monotonic() - start:.1f} s; {note}", file=sys.stderr)
            entry = {key: getattr(case, key) for key in ("name", "server", "expected", "strength")}
            manifest.append(entry | {"status": status, "note": note})
            (args.out / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    return int(any(entry["status"] == "failed" for entry in manifest))


if __name__ == "__main__":
    sys.exit(main())
