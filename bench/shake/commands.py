"""The commands that are shaken. Each lasts about two seconds."""

import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
SIM = ("--ttft", "30ms", "--gap", "10ms")
RUN = "run {url} --max-tokens 10 --duration 2s --timeout 2s"

# Its arguments are a URL and a run file.
HOST_OF_THE_LIBRARY = """
import json, sys, time, urllib.request
import tokentail
def words():
    body = {"model": "m", "stream": True, "max_tokens": 10, "messages": [{"role": "user", "content": "Hi"}]}
    with urllib.request.urlopen(sys.argv[1] + "/v1/chat/completions", json.dumps(body).encode(), 2) as reply:
        yield from (json.loads(line[5:]) for line in reply if line.startswith(b"data: {"))
with tokentail.Recorder(sys.argv[2], overwrite=True) as recorder:
    end = time.monotonic() + 2
    while time.monotonic() < end:
        try:
            list(recorder.wrap(words)())
        except Exception:
            time.sleep(0.05)
"""


@dataclass(frozen=True)
class Command:
    name: str
    line: str
    codes: tuple[int, ...] = (0,)  # on a good day
    streams: int = 0  # of a closed loop that is never idle, whose throughput the truth log can check
    sim: tuple[str, ...] = SIM
    child: str = ""  # a word in the command line of the process that serves it, where that is its own

    @property
    def kind(self) -> str:
        return self.line.split()[0]


LAUNCH = "'{binary} sim --port {{port}} --ttft {{ttft}} --gap 10ms --truth truth-{{port}}.jsonl'"
DRIVER = f"{ROOT}/tests/e2e/stand_in_driver.py"
COMMANDS = [
    Command("run", f"{RUN} -c 3", streams=3),
    Command("run, libcurl", f"{RUN} -c 3 --libcurl", streams=3),
    Command("run, short answers", f"{RUN} --max-tokens 1", streams=1, sim=("--ttft", "8ms")),
    Command("run, open loop", f"{RUN} --rate 30"),
    Command("run, sessions", f"{RUN} -c 2 --turns 2 --steps 2 --step-tokens 5 --fan-out 2 --tool-time 20ms"),
    Command("run, threads", f"{RUN} -c 4 --threads 4", streams=4),
    Command("run, threads, libcurl, open", f"{RUN} --rate 30 --threads 3 --libcurl"),
    Command(
        "run, driver", f"run m.gguf --driver {DRIVER} --rate 30 --duration 2s --timeout 2s", child=DRIVER
    ),
    Command(
        "sweep",
        "sweep {url} --vary streams=1,2,4 --duration 600ms --cool-down 50ms --max-tokens 10 --timeout 2s",
    ),
    Command(
        "tune",
        f"tune --launch {LAUNCH} --vary ttft=30ms,35ms --rounds 2 -n 10 --max-tokens 8 --timeout 2s",
        child=" sim ",
    ),
    Command("why", "why {url} --timeout 2s", sim=("--ttft", "10ms", "--gap", "4ms")),
    Command("compare", "compare {url} {url} --max-tokens 5 -n 14 --timeout 2s", codes=(0, 1, 4)),
    Command("proxy", "proxy --port 0 --upstream {url} --timeout 2s --drain 2s"),
    Command("library", "library {url}"),
]
LIBRARY_WORDS = [sys.executable, "-c", HOST_OF_THE_LIBRARY]
