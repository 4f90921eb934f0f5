"""The report page of a run with 10 million gaps: its size, and how long it takes to make and to open.

usage: report.py [BINARY]    with the Python of .venv, and chromium on PATH
"""

import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from rig import DEFAULT_BINARY, Line, print_head, print_row

GAPS = 10_000_000
STREAMS = 50
WORST_US = 2_500_000
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_run(path: Path, requests: int) -> None:
    """One gap in a thousand is a stall, and one is far longer than the rest."""
    chance, length = random.Random(1), GAPS // requests
    usual = [chance.randint(15_000, 25_000) for _ in range(999)] + [300_000]
    free_us = [0] * STREAMS
    with path.open("w") as out:

        def put(line: Line) -> None:
            print(json.dumps(line, separators=(",", ":")), file=out)

        put({"kind": "tokentail-run", "version": 1})
        put({"kind": "protocol", "id": 0, "model": "m", "url": "u", "clock": "kernel", "streams": STREAMS})
        for number in range(requests):
            gaps_us = chance.choices(usual, k=length)
            if number == requests // 3:
                gaps_us[length // 2] = WORST_US
            times = list(itertools.accumulate([chance.randint(100_000, 200_000), *gaps_us]))
            due_us = free_us[number % STREAMS]
            free_us[number % STREAMS] = end_us = due_us + times[-1]
            chunks = {"kinds": "t" * len(times), "after_due_us": times, "size_bytes": [4] * len(times)}
            moments = {"due_us": due_us, "sent_us": due_us, "end_us": end_us}
            put(
                {"kind": "request", "id": number, "outcome": "ok", "prompt_tokens": 99, "chunks": chunks}
                | moments
            )
        for at_us in range(0, max(free_us), 100_000):
            busy_us = at_us + chance.randint(0, 9000)
            put(
                {
                    "kind": "sample",
                    "at_us": at_us,
                    "server_cpu_us": busy_us,
                    "busy_us": busy_us,
                    "running": STREAMS,
                }
            )
        put({"kind": "end", "reason": "done"})


def seconds_of(*command: str | Path) -> float:
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - began


def open_page(path: Path) -> tuple[float, str]:
    """Seconds until it is painted, and the first stall that it goes to."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        page.goto(path.as_uri())
        page.evaluate(PAINTED)
        seconds = time.monotonic() - began
        page.get_by_role("button", name="Next stall").click()
        return seconds, page.locator(".status").inner_text().split(" · ")[1]


def main() -> None:
    binary = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_BINARY
    print_head("Requests", "Run file", "Page", "`report`", "`why`", "Opens in", "Goes first to")
    with tempfile.TemporaryDirectory() as folder:
        run, page = Path(folder) / "run.jsonl", Path(folder) / "report.html"
        for requests in (50_000, 100):
            write_run(run, requests)
            times = [seconds_of(binary, "report", run, "-o", page), seconds_of(binary, "why", run)]
            opening, stall = open_page(page)
            sizes = [f"{path.stat().st_size / 1e6:.1f} MB" for path in (run, page)]
            print_row(f"{requests:,}", *sizes, *(f"{each:.1f} s" for each in [*times, opening]), stall)


if __name__ == "__main__":
    main()
