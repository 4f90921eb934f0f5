"""Runs each guide's commands as they stand, against the lab's llama-server, on ports that are free.

It needs `lab setup`, two quiet cores and about ten minutes. `make test` leaves it out.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("TOKENTAIL", ROOT / "build" / "tokentail"))
LAB = Path(subprocess.check_output([ROOT / "tests/lab/lab", "path"], text=True).strip())
TWO_CORES = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))


def blocks_of(guide):
    return re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/guides" / guide).read_text(), re.M | re.S)


def with_free_ports(script):
    with contextlib.ExitStack() as held:
        for port in ("8080", "8081", "8500"):
            probe = held.enter_context(socket.create_server(("127.0.0.1", 0)))
            script = re.sub(rf"\b{port}\b", str(probe.getsockname()[1]), script)
    return script


@pytest.fixture
def follow(tmp_path):
    """Runs blocks in one shell on two cores, and gives each one's output and failed exit codes."""
    (tmp_path / "model.gguf").symlink_to(LAB / "models" / "model-q8_0.gguf")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join(
        map(str, [BINARY.parent, Path(sys.executable).parent, LAB / "env/bin", os.defpath])
    )

    def run(blocks):
        script = "trap 'echo \"failed with $?\"' ERR\n"
        script += "".join(f"exec >{place}.out 2>&1\n{block}" for place, block in enumerate(blocks))
        shell = subprocess.Popen(
            ["taskset", "-c", TWO_CORES, "bash", "-c", with_free_ports(script)],
            cwd=tmp_path,
            env={"PATH": path, "HOME": str(tmp_path)},
            start_new_session=True,
        )
        try:
            shell.wait(900)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
        outputs = [(tmp_path / f"{place}.out").read_text() for place in range(len(blocks))]
        print(*outputs, sep="\n")
        return outputs, re.findall(r"^failed with (\d+)$", "".join(outputs), re.M)

    return run


def test_stutter(follow, tmp_path):
    (_, why, _, tuned, proof), failures = follow(blocks_of("stutter.md"))
    assert failures == []
    assert "The main cause is too-many-threads" in why
    assert re.search(r"^command .* -t 2 ", tuned, re.M)
    assert re.search(r"^tpot\.p50 .* better", proof, re.M)
    assert (tmp_path / "before.html").exists()


def test_capacity_and_its_workflow(follow, tmp_path):
    workflow = (ROOT / "examples" / "latency-gate.yml").read_text()
    settings = "".join(f"export {k}='{v}'\n" for k, v in re.findall(r"^  ([A-Z]+): (.*)$", workflow, re.M))
    steps = map(textwrap.dedent, re.findall(r"run: \|\n((?: {10}.*\n)+)", workflow))
    outputs, failures = follow(
        [*blocks_of("capacity.md"), settings + "GITHUB_STEP_SUMMARY=summary.md\n", *steps]
    )
    assert "goodput" in outputs[2]
    assert failures == ["1", "1"]  # the guide's comparison, and the workflow's
    assert "| **tpot.p50**" in (tmp_path / "summary.md").read_text()
    assert (tmp_path / "latency.html").exists()


def test_agent(follow):
    (_, _, why, saving), failures = follow(blocks_of("agent.md"))
    assert failures in ([], ["4"])
    assert "prefix-cache-miss" in why and re.search(
        r"first differ about \d+ bytes into the system prompt", " ".join(why.split())
    )
    assert re.search(r"^publish\.p50 .* better", saving, re.M)
