"""Runs the cases. What was planted goes into the manifest, and never into a run."""

import contextlib
import itertools
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rig import Line

from .cases import Case
from .network import Link
from .plants import Trial
from .remote import View
from .scoring import Entry, read_manifest, write_manifest
from .servers import Lab, Server, serving
from .system import ENVIRONMENT, Failed, Skipped


@dataclass(frozen=True)
class Runner:
    binary: str
    lab: Lab
    folder: Path
    limit_s: float
    link: Link | None = None  # that every case runs in
    view: View = field(default_factory=View)

    def measure(self, server: Server, url: str, load: Sequence[str], path: Path) -> Line:
        """At the time limit the run is interrupted, and keeps the requests that it finished."""
        command = server.client.launcher() if server.client else []
        command += [self.binary, "run", url, *load, "--json", "-o", str(path)]
        if options := server.load_options():
            command += ["--extra", json.dumps({"options": options})]
        pipe = subprocess.PIPE
        environment = ENVIRONMENT | self.view.variables
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment) as process:
            try:
                try:
                    output, errors = process.communicate(timeout=180 if "--wait" in load else self.limit_s)
                except subprocess.TimeoutExpired:
                    process.send_signal(signal.SIGINT)
                    output, errors = process.communicate(timeout=10)
            finally:
                process.kill()
        if process.returncode:
            said = json.loads(output or "{}").get("errors") or " ".join(errors.split())[-200:]
            raise Failed(f"run exited with {process.returncode}: {said}")
        summary: Line = json.loads(output)
        return summary

    def try_case(self, case: Case, server: Server, log: Path) -> str:
        """Returns the trace that the fault left."""
        trial = Trial(server, server.url, self.folder / f"{case.name}.jsonl", log)
        trial.path.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory() as name:
            # A cold start is planted by unloading the model again.
            warming = f"--wait 3m -n 1 --warmup 0 --max-tokens {case.warm_tokens}".split()
            trial.warm = self.measure(server, server.url, warming, Path(name) / "warm.jsonl")
            with case.plant(trial):
                load = [*case.load.split(), *trial.options, *self.view.options]
                if trial.prompts:
                    file = Path(name) / "prompts.json"
                    file.write_text(json.dumps(trial.prompts))
                    load += ["--prompts", str(file)]
                trial.summary = self.measure(server, trial.url, load, trial.path)
        return trial.trace

    def run(self, cases: Sequence[Case]) -> None:
        """Adds to the folder's manifest, so that a few cases can be run again."""
        entries = {entry.name: entry for entry in read_manifest(self.folder)}
        log = self.folder / "servers.log"
        for _, alike in itertools.groupby(cases, lambda case: case.setup):
            with contextlib.ExitStack() as stack:
                server = None
                for case in alike:
                    began = time.monotonic()
                    entry = Entry(case.name, case.setup.kind, case.expected, case.strength)
                    # Until it ends, so that a run cut short is never scored.
                    entry.status, entry.note = "failed", "interrupted"
                    entries[case.name] = entry
                    write_manifest(self.folder, entries.values())
                    try:
                        server = server or stack.enter_context(serving(self.lab, case.setup, log, self.link))
                        entry.status, entry.note = "ran", self.try_case(case, server, log)
                    except Skipped as reason:
                        entry.status, entry.note = "skipped", str(reason)
                    except (Failed, OSError, subprocess.TimeoutExpired) as error:
                        entry.note = str(error)
                    write_manifest(self.folder, entries.values())
                    # A cgroup's limit and counters would carry over, and so might whatever broke.
                    if case.setup.controller or entry.status == "failed":
                        stack.close()
                        server = None
                    took = f"{time.monotonic() - began:.1f} s"
                    print(f"{case.name}: {entry.status}, {took}. {entry.note}", file=sys.stderr)
