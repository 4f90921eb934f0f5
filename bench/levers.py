"""Pulls the levers that `why` advises, on the lab's servers, and checks their predicted gains.

usage: levers.py DIR
"""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from planted import outside, plants
from planted.cases import Case
from planted.runner import Runner
from planted.scoring import ask
from planted.servers import LLAMA, OLLAMA, Lab, Setup
from rig import DEFAULT_BINARY, Line, print_head, print_row

LOAD = "-n 5 --max-tokens 24 --seed 1"
# A change under this counts as none, for the sign.
LEAST_CHANGE = 0.1


def faults() -> Iterator[Case]:
    llama, ollama = Setup(LLAMA), Setup(OLLAMA)
    crowd = "-c 4 -n 8 --max-tokens 20 --seed 1"
    yield Case("queueing", "2-slots", replace(llama, slots=2), load=crowd)
    yield Case("queueing", "2-slots", replace(ollama, slots=2), load=crowd)
    yield Case("too-many-threads", "6", replace(llama, threads=6), load=LOAD)
    for base in (llama, ollama):
        yield Case(
            "cpu-quota", "0.7", replace(base, controller="cpu"), partial(plants.quota, cores=0.7), LOAD
        )
    yield Case("cpu-contention", "hog", llama, partial(plants.hogs, count=1), LOAD)
    yield Case("slow-gateway", "waits", llama, partial(outside.gateway, wait_s=0.5), LOAD)
    yield Case("server-blocked", "stopped", llama, partial(outside.pauses, seconds=0.7), LOAD)
    yield Case("other-clients", "two", llama, partial(outside.other_streams, count=2), LOAD)
    yield Case("cold-start", "unloaded", ollama, plants.unloaded, f"{LOAD} --warmup 0")


def mended(case: Case, cause: Line) -> Case:
    """With the advised value where there is one, and else without the fault."""
    change = cause.get("change") or {}
    case = replace(case, strength=f"{case.strength}-mended")
    if change.get("setting") == "slots":
        return replace(case, setup=replace(case.setup, slots=int(change["to"])))
    if change.get("setting") == "threads":
        return replace(case, setup=replace(case.setup, threads=int(change["to"])))
    if change.get("setting") == "cpu-limit":
        return replace(case, plant=partial(plants.quota, cores=change["to"], harmless=True))
    return replace(case, plant=plants.nothing)


def sign(change: float) -> int:
    return (change >= LEAST_CHANGE) - (change <= -LEAST_CHANGE)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    runner, binary = Runner(str(DEFAULT_BINARY), Lab.find(None), folder, 40), str(DEFAULT_BINARY)

    def about(case: Case, command: str) -> Line:
        return ask(binary, command, folder / f"{case.name}.jsonl")

    def advice_for(case: Case) -> Line:
        return next((c for c in about(case, "why").get("causes", []) if c["id"] == case.expected), {})

    # Each cure comes right after its fault, since a machine's pace wanders within a minute.
    cases, advice, cures = list(faults()), [], []
    for case in cases:
        runner.run([case])
        advice.append(advice_for(case))
        cures.append(mended(case, advice[-1]))
        runner.run(cures[-1:])
    print_head("lever", "TTFT predicted", "real", "total time predicted", "real")
    errors, gain_errors, right_signs = [], [], 0
    for case, cure, cause in zip(cases, cures, advice, strict=True):
        gain, before, after = cause.get("gain") or {}, about(case, "show"), about(cure, "show")
        if gain.get("ttlt") is None or not after:
            print_row(case.name, "none", "", "none", "")
            continue
        pairs = [
            (gain[key], after[f"{key}_ms"]["mean"] / before[f"{key}_ms"]["mean"] - 1)
            for key in ("ttft", "ttlt")
        ]
        print_row(case.name, *(f"{change:+.0%}" for pair in pairs for change in pair))
        errors += [abs((1 + predicted) / (1 + real) - 1) for predicted, real in pairs]
        gain_errors += [abs(predicted / real - 1) for predicted, real in pairs if real]
        right_signs += all(sign(predicted) == sign(real) for predicted, real in pairs)
    print(f"\nBoth signs right: {right_signs} of {len(cases)}.")
    print(f"Median error of the gain, as a share of the real one: {statistics.median(gain_errors):.0%}.")
    print(f"Median error of the predicted figure after the change: {statistics.median(errors):.0%}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
