"""Plants a slow replica and an overloaded one among two real vLLMs, behind nginx and behind SGLang's router,
and checks that `why` names it, with and without a replica header.
It needs `lab setup vllm` and two quiet cores.

usage: fleet.py DIR [--score]
"""

import contextlib
import itertools
import json
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from planted.servers import LAB_SCRIPT
from planted.system import ENVIRONMENT, free_port, running, tool, wait_until

BINARY = str(Path(__file__).parents[1] / "build" / "tokentail")
FRONTS, FAULTS, HEADERS = ("nginx", "router"), ("even", "slow", "overloaded"), ("header", "steps")
LOAD = ["--model", "smollm2", "--api", "openai", "--max-tokens", "24-40", "--fixed-length"]
PASS = "proxy_http_version 1.1; proxy_buffering off"
# The router names no worker in its replies, so each worker has a hop before it that does.
NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  upstream fleet {{ server 127.0.0.1:{0}; server 127.0.0.1:{1}; }}
  server {{ listen 127.0.0.1:{2};
    location / {{ proxy_pass http://fleet; {passing}; add_header X-Replica $upstream_addr always; }} }}
  server {{ listen 127.0.0.1:{3};
    location / {{ proxy_pass http://127.0.0.1:{0}; {passing}; add_header X-Replica a; }} }}
  server {{ listen 127.0.0.1:{4};
    location / {{ proxy_pass http://127.0.0.1:{1}; {passing}; add_header X-Replica b; }} }}
}}"""


def url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def wait_for_models(port: int) -> None:
    def answers() -> bool:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), opener.open(url(port) + "/v1/models", timeout=5):
            return True
        return False

    wait_until(answers, f"port {port}", 400)


@contextlib.contextmanager
def fleet(folder: Path) -> Iterator[tuple[list[int], dict[str, int]]]:
    ports = [free_port() for _ in range(6)]
    (folder / "nginx.conf").write_text(NGINX.format(*ports, passing=PASS))
    with contextlib.ExitStack() as stack:
        for core in (0, 1):
            vllm = [
                "taskset",
                "-c",
                str(core),
                str(LAB_SCRIPT),
                "vllm",
                str(ports[core]),
                "--max-num-seqs",
                "8",
            ]
            stack.enter_context(running(vllm, folder / f"vllm-{core}.log"))
        for port in ports[:2]:
            wait_for_models(port)
        stack.enter_context(running([tool("nginx"), "-p", str(folder), "-e", "stderr", "-c", "nginx.conf"]))
        router = [
            str(LAB_SCRIPT),
            "router",
            str(ports[5]),
            url(ports[3]),
            url(ports[4]),
            "--policy",
            "round_robin",
        ]
        stack.enter_context(running(router, folder / "router.log"))
        wait_for_models(ports[5])
        yield ports[:2], {"nginx": ports[2], "router": ports[5]}


def plant(fault: str, port: int) -> list[str]:
    if fault == "slow":
        return ["taskset", "-c", "1", "timeout", "120", "sh", "-c", "while :; do :; done"]
    if fault == "overloaded":
        return [
            BINARY,
            "run",
            url(port),
            *LOAD,
            "-c",
            "7",
            "--duration",
            "2m",
            "--no-watch",
            "-o",
            "/dev/null",
            "--force",
        ]
    return ["true"]


def record(folder: Path) -> None:
    with fleet(folder) as (replicas, fronts):
        (folder / "faulty").write_text(str(replicas[1]))
        for front, fault, header in itertools.product(FRONTS, FAULTS, HEADERS):
            command = [
                BINARY,
                "run",
                url(fronts[front]),
                *LOAD,
                "-c",
                "6",
                "-n",
                "24",
                "--warmup",
                "2",
                "--force",
            ]
            command += ["-o", str(folder / f"{front}-{fault}-{header}.jsonl")]
            command += [word for port in replicas for word in ("--metrics", url(port))]
            command += ["--replica-header", "X-Replica"] if header == "header" else []
            with running(plant(fault, replicas[1])):
                subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)


def score(folder: Path) -> bool:
    faulty, right = (folder / "faulty").read_text(), []
    for front, fault, header in itertools.product(FRONTS, FAULTS, HEADERS):
        path = folder / f"{front}-{fault}-{header}.jsonl"
        why = json.loads(subprocess.check_output([BINARY, "why", str(path), "--json"]))
        uneven = [(each["name"], each["state"]) for each in why["replicas"] if each["state"] != "even"]
        causes = [cause["id"] for cause in why["causes"]]
        is_named = {state for _, state in uneven} == {fault} and any(faulty in name for name, _ in uneven)
        right.append(
            not uneven and "uneven-replicas" not in causes
            if fault == "even"
            else is_named and causes[:1] == ["uneven-replicas"]
        )
        print(f"{'right' if right[-1] else 'WRONG'}  {path.stem:28}", uneven, causes)
    print(f"{sum(right)} of {len(right)} right")
    return all(right)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    runs = Path(sys.argv[1]).resolve()
    runs.mkdir(parents=True, exist_ok=True)
    if "--score" not in sys.argv:
        record(runs)
    sys.exit(0 if score(runs) else 1)
