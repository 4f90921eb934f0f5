"""What the proxy costs beside unbuffered nginx and LiteLLM, and what it bears. Needs Linux and two cores.

Each proxy has one core to itself; the sim and the client share another. Exits with 1 if a target is missed.
"""

import argparse
import contextlib
import itertools
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import proxy_fronts as fronts
from proxy_fronts import BINARY, Server, Upstream
from rig import Line, percentile, print_head, print_row, read_lines, running_sim
from tls import CERTIFICATE

FRONTS = {"nginx": fronts.nginx, "tokentail": fronts.tokentail(), "LiteLLM": fronts.litellm}
MOST_RATIOS = {"http": 1.25, "https": 1.1}
CORES = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []


@contextlib.contextmanager
def in_front(command: fronts.Command, upstream: Upstream) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), fronts.free_port()
        with fronts.serving(command(folder, port, upstream), folder, port, CORES[-1]) as server:
            yield server


def client(target: Upstream, load: str, path: Path) -> list[str]:
    fixed = "--api openai --model sim --warmup 0 --no-watch --force --json"
    return [BINARY, "run", target.url, *target.trust, *f"{fixed} {load}".split(), "-o", str(path)]


def send(target: Upstream, load: str, path: Path) -> Line:
    done = subprocess.run(client(target, load, path), capture_output=True, text=True)
    summary: Line = json.loads(done.stdout or "{}")
    if done.returncode:
        raise RuntimeError(f"the client ended with {done.returncode}: {summary.get('errors')} {done.stderr}")
    return summary


def arrivals_us(path: Path) -> dict[str, list[int]]:
    """When each request's chunks reached the client's socket, on the clock of the truth log."""
    lines = read_lines(path)
    by_kind = {line["kind"]: line for line in lines}
    origin_us, salt = by_kind["tokentail-run"]["started_monotonic_us"], by_kind["protocol"]["salt"]
    return {
        f"{salt}-{line['id']}": [origin_us + line["due_us"] + at for at in line["chunks"]["after_due_us"]]
        for line in lines
        if line["kind"] == "request"
    }


def cost_at(streams: int, names: list[str], rounds: int, certificate: Path | None) -> bool:
    """Answers of 100 chunks 20 ms apart arrive at random, and the proxies take turns."""
    rate = streams // 2
    load = f"--rate {rate} -n {2 * rate} --max-tokens 100"
    heard: dict[str, list[dict[str, list[int]]]] = {name: [] for name in ["none", *names]}
    cpu_us: dict[str, list[float]] = {name: [] for name in names}
    tls = ("--cert", str(certificate), "--key", str(certificate.with_suffix(".key"))) if certificate else ()
    with (
        running_sim([BINARY], "--ttft", "20ms", "--gap", "20ms", *tls) as sim,
        contextlib.ExitStack() as stack,
    ):
        upstream = Upstream(sim.port, certificate)
        servers = {name: stack.enter_context(in_front(FRONTS[name], upstream)) for name in names}
        path = sim.folder / "run.jsonl"
        for server in servers.values():
            send(Upstream(server.port), f"-c {streams} -n {streams} --max-tokens 5", path)
        for number, name in itertools.product(range(rounds), heard):
            front = servers.get(name)
            before_s = front.cpu_s() if front else 0
            target = Upstream(front.port) if front else upstream
            chunks = send(target, f"{load} --seed {number}", path)["timing"]["chunks"]
            time.sleep(0.15)  # so that the writing of its records counts too
            if front:
                cpu_us[name].append((front.cpu_s() - before_s) * 1e6 / chunks)
            heard[name].append(arrivals_us(path))
    written = {line["id"]: line["written_us"] for line in sim.truth}

    def delays_us(name: str, share: float) -> list[float]:
        return [
            percentile([a - b for key in one for a, b in zip(one[key], written[key], strict=True)], share)
            for one in heard[name]
        ]

    def added_us(name: str, share: float) -> list[float]:
        baseline_us = statistics.median(delays_us("none", share))
        return [each - baseline_us for each in delays_us(name, share)]

    def against_nginx(figures: dict[str, list[float]], name: str) -> list[float]:
        """Round by round, since the machine's speed drifts."""
        return [own / other for own, other in zip(figures[name], figures["nginx"], strict=True)]

    p50_us = {name: added_us(name, 0.5) for name in names}
    for name in names:
        p50, p99, cpu = map(statistics.median, (p50_us[name], added_us(name, 0.99), cpu_us[name]))
        ratios = (against_nginx(figures, name) for figures in (p50_us, cpu_us))
        cells = (f"{statistics.median(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in ratios)
        print_row(upstream.scheme, streams, name, f"{p50:,.0f}", f"{p99:,.0f}", f"{cpu:.1f}", *cells)
    worst = max(statistics.median(against_nginx(figures, "tokentail")) for figures in (p50_us, cpu_us))
    return worst <= MOST_RATIOS[upstream.scheme]


def cost(options: argparse.Namespace) -> bool:
    print("Added to each chunk, in µs: the median of the rounds, less the delay with no proxy.\n")
    print_head(
        "upstream", "streams", "proxy", "delay p50", "delay p99", "CPU", "p50 ÷ nginx's", "CPU ÷ nginx's"
    )
    results = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
        for scheme, streams in itertools.product(options.schemes, options.streams):
            certificate = Path(folder) / "server.pem" if scheme == "https" else None
            # Past a few streams LiteLLM fills its core, and its delay would only say how long the test ran.
            names = [
                name for name in options.proxies if name != "LiteLLM" or (streams <= 10 and not certificate)
            ]
            results.append(cost_at(streams, names, options.rounds, certificate))
    return all(results)


def hold(options: argparse.Namespace) -> bool:
    streams, held = 5000, {}
    print_head("proxy", "good answers", "streaming at once", "peak MB", "CPU a chunk, µs")
    for name in (name for name in options.proxies if name != "LiteLLM"):
        with (
            running_sim([BINARY], "--gap", "250ms") as sim,
            in_front(FRONTS[name], Upstream(sim.port)) as front,
        ):
            summary = send(
                Upstream(front.port), f"-c {streams} -n {streams} --max-tokens 30", sim.folder / "run.jsonl"
            )
            peak_mb, cpu_us = front.memory_mb("VmHWM"), front.cpu_s() * 1e6 / summary["timing"]["chunks"]
        edges = sorted(
            (line["written_us"][at], step) for line in sim.truth for at, step in ((0, 1), (-1, -1))
        )
        held[name] = max(itertools.accumulate(step for _, step in edges))
        print_row(
            name, f"{summary['requests']['ok']:,}", f"{held[name]:,}", f"{peak_mb:.0f}", f"{cpu_us:.1f}"
        )
    return held["tokentail"] == streams


def drop_clients(port: int, count: int) -> None:
    """They hang up in mid-request, before the answer, and in mid-answer."""
    body = json.dumps({"model": "sim", "stream": True, "max_tokens": 5000, "messages": [{"content": "Hi"}]})
    text = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )
    for number in range(count):
        with socket.create_connection(("127.0.0.1", port), 10) as peer:
            peer.sendall(text[: -9 if number % 3 == 0 else None].encode())
            if number % 3 == 2:
                peer.recv(100)


def page(front: Server, path: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{front.port}{path}", timeout=60) as reply:
        return str(reply.read().decode())


def total(metrics: str, start: str) -> int:
    return int(sum(float(line.split()[-1]) for line in metrics.splitlines() if line.startswith(start)))


def churn(options: argparse.Namespace) -> bool:
    """In each tenth, one of two upstreams is killed under load, and 300 clients hang up."""
    ports, each, memory = [fronts.free_port(), fronts.free_port()], options.requests // 10, []
    acts = ("--upstream", f"http://127.0.0.1:{ports[1]}", "--hedge", "p95", "--heartbeat", "1s")
    print_head("calls", "failed", "cancelled", "failovers", "open files", "MB")
    with (
        in_front(fronts.tokentail(*acts, "--rotate-size", "10MB", "--keep", 2), Upstream(ports[0])) as front,
        contextlib.ExitStack() as stack,
    ):

        def start(port: int) -> Server:
            words = [BINARY, "sim", "--port", port, "--ttft", "1ms", "--gap", "1ms"]
            return stack.enter_context(fronts.serving(words, front.folder, port, CORES[0]))

        sims = [start(port) for port in ports]
        for tenth in range(10):
            load = f"-c 64 -n {each} --max-tokens 8 --max-errors {each}"
            with subprocess.Popen(
                client(Upstream(front.port), load, front.folder / "run.jsonl"),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as sender:
                while sender.poll() is None and total(page(front, "/metrics"), "tokentail_open_requests") < 8:
                    time.sleep(0.01)
                victim = int(tenth % 3 == 2)
                sims[victim].process.kill()
                sims[victim].process.wait()
                sims[victim] = start(ports[victim])
                drop_clients(front.port, 300)
            page(front, "/tokentail/")
            metrics = page(front, "/metrics")
            calls = [line for line in metrics.splitlines() if line.startswith("tokentail_requests_total")]
            every, ok, cancelled = (
                total("\n".join(line for line in calls if word in line), "")
                for word in ("", '"ok"', '"cancelled"')
            )
            memory.append(front.memory_mb("VmRSS"))
            failovers = total(metrics, "tokentail_failovers_total")
            print_row(
                f"{every:,}",
                every - ok - cancelled,
                cancelled,
                failovers,
                front.open_files(),
                f"{memory[-1]:.1f}",
            )
        front.process.terminate()
        if front.process.wait():
            print((front.folder / "said").read_text())
            return False
    growth = max(memory[7:]) / max(memory[2:5]) - 1
    print(f"\nThe peak of tenths 8 to 10 is {growth:+.1%} on that of 3 to 5; flat is under 10%.")
    return growth < 0.1 and every >= options.requests and failovers > 0


def hedge(_: argparse.Namespace) -> bool:
    """At both upstreams one first token in 20 is a second late. The sims count the requests."""
    count, results = 2000, {}
    slow = ("--ttft", "100ms", "--gap", "5ms", "--fault", "stall=1s,at=1,every=20")
    print_head("--hedge", "TTFT p50, ms", "TTFT p99, ms", "more requests")
    for when in ("", "200ms", "p90", "p95"):
        with running_sim([BINARY], *slow) as first, running_sim([BINARY], *slow) as second:
            acts = ("--upstream", second.url, "--hedge", when) if when else ()
            with in_front(fronts.tokentail(*acts), Upstream(first.port)) as front:
                load = f"--rate 200 -n {count} --max-tokens 4 --seed 1"
                ttft = send(Upstream(front.port), load, first.folder / "run.jsonl")["ttft_ms"]
        more = (len(first.truth) + len(second.truth)) / count - 1
        results[when] = (ttft["p99"], more)
        print_row(when or "off", f"{ttft['p50']:.0f}", f"{ttft['p99']:,.0f}", f"{more:.1%}")
    plain_ms = results.pop("")[0]
    return all(p99_ms <= plain_ms / 2 and more <= 0.1 for p99_ms, more in results.values())


def main() -> int:
    parts = {part.__name__: part for part in (cost, hold, churn, hedge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--streams", type=int, nargs="+", default=[10, 250], help="for cost")
    parser.add_argument(
        "--schemes", choices=MOST_RATIOS, nargs="+", default=list(MOST_RATIOS), help="for cost"
    )
    parser.add_argument("--rounds", type=int, default=6, help="for cost")
    parser.add_argument("--requests", type=int, default=100_000, help="for churn")
    parser.add_argument("--no-litellm", action="store_true")
    options = parser.parse_args()
    options.proxies = [name for name in FRONTS if not (options.no_litellm and name == "LiteLLM")]
    chosen = options.only or list(parts)
    if len(CORES) < 2:
        parser.error("this needs Linux and two cores")
    for name, hint in fronts.missing().items():
        if name in options.proxies and ("cost" in chosen or ("hold" in chosen and name == "nginx")):
            parser.error(f"{name} is missing: {hint}")
    os.environ["TOKENTAIL_API_KEY"] = fronts.KEY
    os.sched_setaffinity(0, {CORES[0]})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    missed = []
    for name in chosen:
        print(f"\n## {name}\n")
        missed += [] if parts[name](options) else [name]
    print(f"\nMissed: {', '.join(missed)}." if missed else "\nEach target was met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
