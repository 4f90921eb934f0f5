"""Has each real peer measure the sim, imports its file, and sets our figures beside those that it printed.

Exits with 1 where two differ and docs/moving-in.md names no definition for it. Needs bench/peers/install.
"""

import json
import subprocess
import sys

import peer_tools as tools
from rig import DEFAULT_BINARY, print_head, print_row, running_sim

SIM = ["--ttft", "100ms", "--gap", "10ms", "--fault", "stall=200ms,every=5", "--fault", "429,every=11"]
LOAD = tools.Load(streams=4, requests=44, tokens=20)
SHOWN = [
    "ok",
    "ttft.mean",
    "ttft.p99",
    "gap.mean",
    "gap.p99",
    "tpot.mean",
    "tpot.p99",
    "ttlt.mean",
    "ttlt.p99",
    "throughput",
]
# A run file holds whole microseconds.
ROUNDING_MS = 0.002
# Figures, by a part of their names, that each tool defines in its own way.
DEFINED_OTHERWISE = {
    tools.VLLM: ["throughput"],
    tools.VLLM_RUST: ["throughput"],
    tools.SGLANG: ["throughput", "ttlt", "tpot"],
    tools.AIPERF: ["throughput"],
    tools.GUIDELLM: ["throughput", "ttlt", "p50", "p99"],
}


def measure(tool: tools.Tool) -> tuple[tools.Figures, tools.Figures]:
    with running_sim([DEFAULT_BINARY], *SIM) as sim:
        command = list(map(str, tool.command(sim, LOAD)))
        done = subprocess.run(
            command,
            cwd=sim.folder,
            env=tools.environment(),
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        if done.returncode:
            sys.exit(f"{tool.name} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        importing = [DEFAULT_BINARY, "import", tool.result, "--json"]
        imported = subprocess.run(importing, cwd=sim.folder, capture_output=True, check=True)
        return tool.printed(sim.folder), tools.tokentail_figures(json.loads(imported.stdout))


def main() -> int:
    print_head("printed / imported", *SHOWN)
    unexplained = []
    for tool, excused in DEFINED_OTHERWISE.items():
        theirs, ours = measure(tool)
        differing = {
            name for name in theirs if name not in ours or abs(theirs[name] - ours[name]) > ROUNDING_MS
        }
        unexplained += [
            f"{tool.name}: {name}" for name in differing if not any(part in name for part in excused)
        ]
        cells = []
        for name in SHOWN:
            printed, imported = (f"{each[name]:.5g}" if name in each else "-" for each in (theirs, ours))
            cells.append(f"{printed} / {imported}" if name in differing else printed)
        print_row(tool.name, *cells)
    for line in unexplained:
        print(f"differs, by no definition: {line}")
    return 1 if unexplained else 0


if __name__ == "__main__":
    sys.exit(main())
