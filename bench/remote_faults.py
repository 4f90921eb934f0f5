"""Plants the host's faults on the lab's llama-server, and scores `why` for each way of seeing that host.

local: tokentail runs beside the server. ssh: it runs in another network namespace, with --host and a real
sshd. exporter: the same, with only node_exporter and Prometheus.

Needs Linux, root, a quiet machine, and bench/remote_install. Exits with 0 only if every case ran, and each
remote score is within ten points of the local one.
"""

import argparse
import contextlib
import math
import re
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from planted.cases import HALF, HEALTHY, REFERENCE, Case, healthy, host_faults, outside_faults
from planted.network import Link, linked_namespaces
from planted.remote import View, through_prometheus, through_ssh
from planted.runner import Runner
from planted.scoring import Result, judge, print_list, read_manifest, share
from planted.servers import LLAMA, Lab, Setup
from planted.system import CORES, Failed, Skipped
from rig import DEFAULT_BINARY, print_head, print_row

LOCAL, SSH, EXPORTER = MODES = ("local", "ssh", "exporter")
HEALTHY_HOSTS = (REFERENCE, "one-thread", "hog-beside-one-thread", "one-thread-in-quota", "nice-hog")
# Left out unless asked for, so that a pass of all three modes takes under seven minutes on two cores.
SLOW_OR_ALIKE = (f"hogs-{3 * HALF}", f"cores-{0.15 * CORES:g}", "room-70", "one-thread")
MOST_POINTS_LOST = 10
LIMIT_S = 20


def host_cases() -> list[Case]:
    base = Setup(LLAMA)
    cases = [case for case in healthy(base) if case.strength in HEALTHY_HOSTS]
    cases += [*host_faults(base), *(case for case in outside_faults(base) if case.strength == "stopped")]
    return sorted(cases, key=lambda case: case.setup)


@contextlib.contextmanager
def seeing(mode: str, binary: str, log: Path) -> Iterator[tuple[Link, View]]:
    with linked_namespaces() as link:
        if mode == LOCAL:
            yield Link(link.server, link.server), View()
        else:
            with through_ssh(link, binary, log) if mode == SSH else through_prometheus(link, log) as view:
                yield link, view


def run(mode: str, binary: str, folder: Path, cases: Sequence[Case]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with seeing(mode, binary, folder / "servers.log") as (link, view):
        Runner(binary, Lab.find(None), folder, LIMIT_S, link, view).run(cases)


def points_lost(local: Sequence[Result], remote: Sequence[Result]) -> float:
    """Over the cases that both ran."""
    here = {each.entry.name: each.right for each in local}
    losses = [here[each.entry.name] - each.right for each in remote if each.entry.name in here]
    return 100 * sum(losses) / len(losses) if losses else math.inf


def print_cases(results: dict[str, list[Result]]) -> None:
    print_head("case", *results)
    named = {(mode, each.entry.name): each for mode in results for each in results[mode]}
    for name in sorted({name for _, name in named}):
        row = (named.get((mode, name)) for mode in results)
        cells = ("" if not each else "right" if each.right else each.first for each in row)
        print_row(name.removeprefix(f"{LLAMA}."), *cells)


def score(binary: str, folder: Path) -> bool:
    """Prints Markdown."""
    entries = {mode: found for mode in MODES if (found := read_manifest(folder / mode))}
    results = {
        mode: [judge(binary, folder / mode, entry) for entry in found if entry.status == "ran"]
        for mode, found in entries.items()
    }
    faulty = {mode: [each for each in results[mode] if each.entry.expected != HEALTHY] for mode in results}
    print_cases(results)
    print()
    print_head("seen through", "right first cause", "false alarms", "wrong at high confidence")
    for mode, judged in results.items():
        alarms = [not each.right for each in judged if each.entry.expected == HEALTHY]
        right = share(sum(each.right for each in faulty[mode]), len(faulty[mode]))
        surely_wrong = sum(each.is_sure and not each.right for each in judged)
        print_row(mode, right, share(sum(alarms), len(alarms)), surely_wrong)
    left_out = [
        f"{mode}, {entry.name}: {entry.status}, {entry.note}"
        for mode, found in entries.items()
        for entry in found
        if entry.status != "ran"
    ]
    print_list("Not scored", left_out)
    if left_out or not faulty.get(LOCAL) or len(faulty) < 2:
        return False
    return all(points_lost(faulty[LOCAL], own) <= MOST_POINTS_LOST for own in faulty.values())


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("folder", metavar="DIR", nargs="?", type=Path, help="run, keep the runs here, score")
    what.add_argument("--score", metavar="DIR", type=Path, help="score the runs kept here, and run nothing")
    parser.add_argument("--mode", choices=MODES, action="append", help="run only this one; repeatable")
    parser.add_argument("--only", metavar="REGEX", default="", help="run only cases whose names match")
    parser.add_argument("--all", action="store_true", help="add the slowest cases")
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    options = parser.parse_args()
    try:
        re.compile(options.only)
    except re.error as error:
        parser.error(f"--only: {error}")
    if options.score and not any(read_manifest(options.score / mode) for mode in MODES):
        parser.error(f"--score: {options.score} holds no runs")
    if not shutil.which(options.binary):
        parser.error(f"{options.binary} is missing: run make")
    return options


def main() -> int:
    options = parse_options()
    cases = [case for case in host_cases() if re.search(options.only, case.name)]
    cases = [case for case in cases if options.all or case.strength not in SLOW_OR_ALIKE]
    for mode in (options.mode or MODES) if options.folder else ():
        try:
            run(mode, options.binary, options.folder / mode, cases)
        except (Skipped, Failed) as reason:
            raise SystemExit(f"Cannot run the mode {mode}: {reason}") from reason
    return int(not score(options.binary, options.folder or options.score))


if __name__ == "__main__":
    # These must unwind like Ctrl-C, or servers and cgroups would stay behind.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
