"""TLS and HTTP/2 beside h2load, through nginx, against the sim's truth log.

It needs Linux, two cores, nginx, h2load and openssl. The client has one core, and nginx and the sim share
the other. Name parts to run only those: cpu connect memory gaps saturation.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

from rig import DEFAULT_BINARY, Sim, percentile, print_head, print_row, read_lines, running_sim
from scale import Rig, Used, measure
from timing import busy_loop

NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; worker_rlimit_nofile 20000;
events {{ worker_connections 19900; }}
http {{
    access_log off; client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl http2 backlog=4096; ssl_protocols TLSv1.3;
        ssl_certificate server.pem; ssl_certificate_key server.key; {more}
        location / {{ proxy_pass {upstream}; proxy_http_version 1.1; proxy_buffering off; }}
    }}
}}
"""
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=server"
    " -keyout server.key -out server.pem -addext subjectAltName=IP:127.0.0.1"
)
# Our options, and h2load's, for so many streams.
MODES: dict[str, tuple[str, Callable[[int], str]]] = {
    "HTTP/1.1": ("--http 1.1", lambda streams: f"--h1 -c {streams}"),
    "HTTP/2": ("", lambda streams: f"-c {streams}"),
    "HTTP/2, 100 a connection": ("--multiplex 100", lambda streams: f"-c {streams // 100} -m 100"),
}
# h2load does not follow the system's settings, which may prefer a slower curve, so both are given the same.
CURVE = "X25519"
TARGET_US = 100


@contextlib.contextmanager
def behind_nginx(rig: Rig, *options: str, more: str = "") -> Iterator[tuple[Sim, str]]:
    with running_sim(rig.launcher, *options) as sim, contextlib.ExitStack() as servers:
        subprocess.run(CERTIFICATE.split(), cwd=sim.folder, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (sim.folder / "nginx.conf").write_text(NGINX_CONF.format(port=port, upstream=sim.url, more=more))
        command = [*rig.launcher[:-1], "nginx", "-p", str(sim.folder), "-e", "stderr", "-c", "nginx.conf"]
        servers.callback(servers.enter_context(subprocess.Popen(command)).kill)
        time.sleep(0.5)
        yield sim, f"https://127.0.0.1:{port}"


def run(rig: Rig, sim: Sim, url: str, options: str, period_s: float = 0.1) -> Used:
    place = ["--cacert", sim.folder / "server.pem", "-o", sim.folder / "run.jsonl", "--force", "--json"]
    return measure(
        [rig.binary, "run", url, "--no-watch", "--curves", CURVE, *options.split(), *place], period_s
    )


def h2load(sim: Sim, url: str, options: str, tokens: int) -> tuple[float, float]:
    """Its CPU time in µs, and its wall time in seconds."""
    body = {"messages": [{"role": "user", "content": "Hi"}], "stream": True, "max_tokens": tokens}
    (sim.folder / "body.json").write_text(json.dumps(body))
    command = [
        "h2load",
        f"--groups={CURVE}",
        *options.split(),
        "-d",
        str(sim.folder / "body.json"),
        f"{url}/v1/chat/completions",
    ]
    began_s = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert process.stdout
    assert " 0 failed" in process.stdout.read()
    used = os.wait4(process.pid, 0)[2]
    process.returncode = 0
    return (used.ru_utime + used.ru_stime) * 1e6, time.monotonic() - began_s


def print_pairs(name: str, pairs: Sequence[tuple[float, float]]) -> float:
    ratios = [ours / its for its, ours in pairs]
    medians = [f"{statistics.median(column):,.1f}" for column in zip(*pairs, strict=True)]
    print_row(name, *medians, f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f}–{max(ratios):.2f}")
    return statistics.median(ratios)


def cpu(rig: Rig) -> bool:
    print("CPU a chunk in µs, handshakes included: 300 streams of 200 chunks. Medians of 3 pairs.\n")
    print_head("path", "h2load", "tokentail", "ratio", "its range")
    streams, tokens, worst = 300, 200, 0.0
    for name, (ours, its) in MODES.items():
        pairs = []
        with behind_nginx(rig, "--gap", "20ms") as (sim, url):
            for _ in range(3):
                peer_us, _ = h2load(sim, url, f"{its(streams)} -n {streams}", tokens)
                used = run(
                    rig, sim, url, f"{ours} -c {streams} -n {streams} --max-tokens {tokens} --warmup 0"
                )
                pairs.append((peer_us / streams / tokens, used.cpu_us / streams / tokens))
        worst = max(worst, print_pairs(name, pairs))
    return worst <= 1.25


def connect(rig: Rig) -> bool:
    print("New connections a second, 32 at once, each for one answer of one chunk. Medians of 3 pairs.\n")
    print_head("sessions", "h2load", "tokentail", "ratio", "its range")
    count, worst = 2000, 1.0
    for name, more in {"resumed": "", "not resumable": "ssl_session_tickets off;"}.items():
        pairs = []
        with behind_nginx(rig, "--ttft", "0ms", more=f"keepalive_requests 1; {more}") as (sim, url):
            for _ in range(3):
                _, peer_s = h2load(sim, url, f"--h1 -c 32 -n {count}", 1)
                used = run(rig, sim, url, f"--http 1.1 -c 32 -n {count} --max-tokens 1 --warmup 0", 0.005)
                assert used.output["connections"]["opened"] == count
                pairs.append((count / peer_s, count / used.wall_s))
        worst = min(worst, print_pairs(name, pairs))
    return worst >= 0.8


def memory(rig: Rig) -> bool:
    print("Resident memory a stream, 3,000 against 100, without the kernel's socket buffers.\n")
    print_head("path", "KB")
    met = True
    for name, (ours, _) in MODES.items():
        with behind_nginx(rig, "--gap", "250ms") as (sim, url):
            load = f"{ours} --prompt-tokens 1000 --max-tokens 20 --warmup 0 --rate 1000 --arrivals constant"
            few, many = (run(rig, sim, url, f"-n {streams} {load}") for streams in (100, 3000))
        each = (many.peak_bytes - few.peak_bytes) / 2900 / 1000
        print_row(name, f"{each:.1f}")
        met &= each <= (16 if "multiplex" in ours else 40)
    return met


def print_errors(name: str, rig: Rig, gap: str, options: str, scheme: str = "https") -> tuple[float, float]:
    """With no nginx, so the sim logs the write that reached us. Returns the p99 and the share unmarked."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
        tls = ["--cert", f"{folder}/server.pem", "--key", f"{folder}/server.key"] if scheme == "https" else []
        with running_sim(rig.launcher, "--gap", gap, *tls) as sim:
            shutil.copy(f"{folder}/server.pem", sim.folder)
            timing = run(rig, sim, f"{scheme}://127.0.0.1:{sim.port}", options).output["timing"]
            lines = read_lines(sim.folder / "run.jsonl")
    salt = next(line["salt"] for line in lines if line["kind"] == "protocol")
    ours = {f"{salt}-{line['id']}": line["chunks"] for line in lines if line["kind"] == "request"}
    errors: list[float] = []
    unmarked = 0
    for true in sim.truth:
        chunks = ours[true["id"]]
        merged = set(chunks.get("merged", []))
        lags = [a - b for a, b in zip(chunks["after_due_us"], true["written_us"], strict=True)]
        writes = [b - a for a, b in zip(true["written_us"], true["returned_us"], strict=True)]
        for index, (before, after) in enumerate(itertools.pairwise(lags)):
            errors.append(abs(after - before))
            is_wrong = errors[-1] > TARGET_US + max(writes[index : index + 2])
            unmarked += is_wrong and not merged & {index, index + 1}
    shares = [f"{percentile(errors, share):,.0f}" for share in (0.5, 0.99)]
    marked = f"{timing['merged_chunks'] / timing['chunks']:.1%}"
    print_row(name, f"{len(errors):,}", *shares, marked, f"{unmarked / len(errors):.3%}", timing["doubt"])
    return percentile(errors, 0.99), unmarked / len(errors)


ERROR_COLUMNS = ("case", "gaps", "p50", "p99", "merged chunks", "wrong and unmarked", "doubt")


def gaps(rig: Rig) -> bool:
    print("Error per gap in µs, with 400 ms gaps. Every gap counts, merged or not.\n")
    print_head(*ERROR_COLUMNS)
    load = "--rate 700 --arrivals constant -n 10000 --max-tokens 50"
    return print_errors("10,000 TLS streams", rig, "400ms", load)[0] <= TARGET_US


def saturation(rig: Rig) -> bool:
    print("The same for 256 streams with 3 ms gaps, while two busy loops share the client's core.\n")
    print_head(*ERROR_COLUMNS)
    with busy_loop(), busy_loop():
        load = "-c 256 -n 256 --max-tokens 400"
        # Most runs have no such gap, and a few have hundreds, so one run says little.
        shares = {
            scheme: [print_errors(scheme, rig, "3ms", load, scheme)[1] for _ in range(10)]
            for scheme in ("http", "https")
        }
    for scheme, each in shares.items():
        print(
            f"{scheme}: {statistics.mean(each):.3%} wrong and unmarked, and {max(each):.3%} in the worst run"
        )
    return all(statistics.mean(each) < 0.001 for each in shares.values())


PARTS: dict[str, Callable[[Rig], bool]] = {
    part.__name__: part for part in (cpu, connect, memory, gaps, saturation)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    options = parser.parse_args()
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2 or not set(options.parts) <= set(PARTS):
        parser.error("this needs Linux, two cores, and parts that exist")
    client_core, *_, sim_core = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {client_core})
    rig = Rig(options.binary, ["taskset", "-c", str(sim_core), options.binary])
    missed = []
    for name in options.parts:
        if not PARTS[name](rig):
            missed.append(name)
        print()
    print(f"Targets missed: {', '.join(missed)}." if missed else "Every target was met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
