"""Ways to hurt a server. Each returns the server to measure, and leaves its undoing with the rig."""

import itertools
import json
import os
import re
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .link import FAR_ADDRESS, Route
from .rig import Rig, Server

NGINX = """daemon off; master_process off; pid {scratch}/nginx.pid; error_log stderr; events {{}}
http {{
  access_log off; proxy_http_version 1.1; proxy_buffering off; limit_req_status 429;
  map $request_method $caller {{ POST all; default ""; }}
  limit_req_zone $caller zone=plan:1m rate=1r/s;
  upstream pool {{ {pool} }}
  server {{ listen {listen}; {rules}
    location / {{ proxy_pass http://{first}; }}
    location ~ /chat {{ proxy_pass http://pool; }} }}
}}"""


def repeat(rig: Rig, step: Callable[[threading.Event], object]) -> None:
    """Calls step in the background until the case ends, which sets the event."""
    over = threading.Event()

    def loop() -> None:
        while not over.is_set():
            step(over)

    thread = threading.Thread(target=loop)
    thread.start()
    rig.undo.callback(thread.join)
    rig.undo.callback(over.set)


def across(rig: Rig, server: Server, route: Route) -> Server:
    rig.link.route = route
    rig.undo.callback(setattr, rig.link, "route", Route())
    return server


def gateway(rig: Rig, server: Server, **habits: object) -> Server:
    program = [sys.executable, str(Path(__file__).with_name("gateway.py"))]
    rest = [server.address, json.dumps(habits)]
    far = server.host == FAR_ADDRESS
    return rig.serve(lambda host, port: [*program, host, str(port), *rest], "/v1/models", far)


def nginx(rig: Rig, *servers: Server, rules: str = "") -> Server:
    def command(host: str, port: int) -> list[str]:
        pool = " ".join(f"server {server.address};" for server in servers)
        path = rig.scratch / "nginx.conf"
        places = {"scratch": rig.scratch, "listen": f"{host}:{port}", "first": servers[0].address}
        path.write_text(NGINX.format(pool=pool, rules=rules, **places))
        return ["nginx", "-e", "stderr", "-c", str(path)]

    return rig.serve(command, "/v1/models", servers[0].host == FAR_ADDRESS)


def cgroup(rig: Rig, controller: str) -> Path:
    """A child of this process's own group, so that the limits on that one still hold."""
    own = re.search(rf"[:,]{controller}(?:,[^:]*)?:/(.*)", Path("/proc/self/cgroup").read_text())
    if not own:
        raise RuntimeError(f"no version 1 {controller} cgroup")
    group = Path("/sys/fs/cgroup", controller, own[1], f"service{os.getpid()}")
    group.mkdir()

    def remove() -> None:
        for pid in (group / "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                (group.parent / "cgroup.procs").write_text(pid)
        group.rmdir()

    rig.undo.callback(remove)
    return group


def quota(rig: Rig, server: Server, cores: float, period_us: int = 100_000) -> Server:
    group = cgroup(rig, "cpu")
    (group / "cpu.cfs_period_us").write_text(str(period_us))
    (group / "cpu.cfs_quota_us").write_text(str(int(cores * period_us)))
    for pid in server.pids():
        (group / "cgroup.procs").write_text(str(pid))
    return server


def short_of_memory(rig: Rig, share: float) -> Server:
    """Leaves room for only that share of the weights."""
    # Pages count against whoever read them first, so the server gets an uncached copy.
    copy = shutil.copy(rig.model, rig.scratch)
    with open(copy, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    group = cgroup(rig, "memory")
    procs = group / "cgroup.procs"
    server = rig.start_llama(
        f"-m {copy} -np 1 -c 512 --cache-ram 0", preexec_fn=lambda: procs.write_text("0")
    )
    server.ask("/completion", {"prompt": "word " * 60, "n_predict": 4})
    stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    (group / "memory.limit_in_bytes").write_text(str(int(stat["rss"]) + int(share * os.path.getsize(copy))))
    return server


def busy_cores(rig: Rig, server: Server, each: int) -> Server:
    """Runs compression jobs, so many on each core."""
    for core in sorted(os.sched_getaffinity(0)) * each:
        job = f"taskset -c {core} timeout --foreground 90 gzip -c"
        with open("/dev/urandom", "rb") as noise:
            rig.spawn(job.split(), stdin=noise)
    return server


def stops(rig: Rig, pid: Callable[[], int | None], *spells: tuple[float, float]) -> None:
    """Cycles through spells of (seconds running, seconds stopped)."""
    cycle = itertools.cycle(spells)

    def step(over: threading.Event) -> None:
        running, stopped = next(cycle)
        if not over.wait(running) and (target := pid()):
            with suppress(ProcessLookupError):
                os.killpg(target, signal.SIGSTOP)
                over.wait(stopped)
                os.killpg(target, signal.SIGCONT)

    repeat(rig, step)


def stopped_server(rig: Rig, server: Server, *spells: tuple[float, float]) -> Server:
    stops(rig, lambda: server.pid, *spells)
    return server


def stopped_client(rig: Rig, server: Server, *spells: tuple[float, float]) -> Server:
    stops(rig, lambda: rig.client.pid if rig.client and rig.client.returncode is None else None, *spells)
    return server


def callers(rig: Rig, server: Server, count: int, tokens: int, pause: float = 0) -> Server:
    """Other users of the same server, who ask for so many tokens at a time."""
    serial = itertools.count()

    def call(over: threading.Event) -> None:
        messages = [{"role": "user", "content": f"{next(serial)}. Tell me a story."}]
        body = {"model": "first", "messages": messages, "max_tokens": tokens, "ignore_eos": True}
        server.ask("/v1/chat/completions", body)
        over.wait(pause)

    for _ in range(count):
        repeat(rig, call)
        time.sleep(0.1)
    return server


def scraped(rig: Rig, server: Server) -> Server:
    repeat(rig, lambda over: (server.ask("/metrics"), server.ask("/health"), over.wait(0.25)))
    return server
