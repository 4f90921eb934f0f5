"""Runs each guide's commands as they stand, against the lab's llama-server, on ports that are free.

It needs `lab setup`, two quiet cores, root for `top`, and about twenty minutes. `make test` leaves it out.
"""

import contextlib
import os
import re
import shutil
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
        for port in ("8080", "8081", "8082", "8500"):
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
    (_, shown, why, proof), failures = follow(
        [block.replace("sudo ", "") for block in blocks_of("stutter.md")]
    )
    assert failures == []
    assert "The main cause is too-many-threads" in why
    assert "cause too-many-threads" in shown and "-t from 8 to 2" in " ".join(why.split())
    assert re.search(r"^TPOT p50 .* better", proof, re.M)
    assert (tmp_path / "chat.html").exists()


# The lab's vLLM in place of a real one, each on a core of its own.
VLLM = """
vllm() {{
    local core={0}; [[ ${{@: -1}} == 8080 ]] || core={1}
    TOKENTAIL_LAB={lab} exec taskset -c $core {root}/tests/lab/lab vllm "${{@: -1}}" "${{@:3:$#-4}}"
}}
"""


def test_replicas(follow):
    scene = VLLM.format(*TWO_CORES.split(","), lab=LAB, root=ROOT)
    (*_, predicted, one, two), failures = follow([scene, *blocks_of("replicas.md")])
    assert "2 replicas" in predicted
    assert failures == ["1"] and "Fail:" in one and "Pass:" in two


def test_capacity_and_its_workflow(follow, tmp_path):
    workflow = (ROOT / "examples" / "latency-gate.yml").read_text()
    settings = "".join(f"export {k}='{v}'\n" for k, v in re.findall(r"^  ([A-Z]+): (.*)$", workflow, re.M))
    steps = map(textwrap.dedent, re.findall(r"run: \|\n((?: {10}.*\n)+)", workflow))
    outputs, failures = follow(
        [*blocks_of("capacity.md"), settings + "GITHUB_STEP_SUMMARY=summary.md\n", *steps]
    )
    assert "goodput" in outputs[2]
    assert failures == ["1", "1"]  # the guide's comparison, and the workflow's
    assert "| **TPOT p50**" in (tmp_path / "summary.md").read_text()
    assert (tmp_path / "latency.html").exists()


def test_agent(follow):
    (_, _, why, saving), failures = follow(blocks_of("agent.md"))
    assert failures in ([], ["4"])
    assert "prefix-cache-miss" in why and re.search(
        r"first differ about \d+ bytes into the system prompt", " ".join(why.split())
    )
    assert re.search(r"^time to publish p50 .* better", saving, re.M)


FLEET = """
mkdir -p .local/bin && ln -s "$(command -v tokentail)" .local/bin/
printf '#!/bin/sh\\nfor last; do :; done\\nexec sh -c "$last"\\n' > ssh && chmod +x ssh
export TOKENTAIL_SSH=$PWD/ssh
echo 'daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  upstream fleet {{ server 127.0.0.1:8081; server 127.0.0.1:8082; }}
  server {{ listen 127.0.0.1:8080; location / {{ proxy_pass http://fleet; proxy_http_version 1.1;
    proxy_buffering off; add_header X-Upstream $upstream_addr always; }} }} }}' > nginx.conf
{nginx} -p . -e stderr -c nginx.conf &
taskset -c {0} llama-server -m model.gguf -t 1 --metrics --port 8081 2> 1.log &
taskset -c {1} llama-server -m model.gguf -t 1 --metrics --port 8082 2> 2.log &
tokentail run http://127.0.0.1:8081 http://127.0.0.1:8082 --spread --wait 1m -n 2 --max-tokens 2
taskset -c {1} sha256sum /dev/zero &
"""


def test_fleet(follow):
    """The three machines are this one, and the stand-in for ssh runs its command here."""
    names = {"gateway:8080": "127.0.0.1:8080", "gpu-1:8000": "127.0.0.1:8081", "gpu-2:8000": "127.0.0.1:8082"}
    find, explain, prove = (
        re.sub(r"[\w-]+:80\d\d", lambda name: names[name[0]], block).replace("gpu-2", "127.0.0.1")
        for block in blocks_of("fleet.md")
    )
    scene = FLEET.format(*TWO_CORES.split(","), nginx=shutil.which("nginx") or "/usr/sbin/nginx")
    (_, found, why, proof), failures = follow([scene, find, explain, "kill $!\n" + prove])
    assert failures in ([], ["4"])
    (slow,) = re.findall(r"^(127\S+) .* slow$", found, re.M)
    assert f"{slow} is slow" in why
    assert "the cause there is cpu-contention" in " ".join(why.split()) and "sha256sum" in why
    assert not re.search(r" slow$", proof, re.M)
    assert re.search(r"^throughput .* \+\d+%", proof, re.M)
