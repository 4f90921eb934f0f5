"""How exact and how dear `top` is, and whether a capture of a lossy link gives the client's own figures.

It needs root, two quiet cores, tcpdump, ip and nft.
"""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from planted.network import SERVER_ADDRESS, namespace
from planted.system import running, tool
from rig import DEFAULT_BINARY, Line, percentile, print_head, print_row, read_lines, running_sim

STREAMS, TOKENS, PORT = 1000, 400, 8400


def times_in(path: Path) -> list[list[int]]:
    """Each good request's chunks on the wall clock, in the order of their first."""
    lines = read_lines(path)
    origin_us = lines[0]["started_unix_us"]
    good = (line for line in lines if line["kind"] == "request" and line["outcome"] == "ok")
    return sorted([origin_us + each["due_us"] + us for us in each["chunks"]["after_due_us"]] for each in good)


def gap_errors_us(ours: list[list[int]], theirs: list[list[int]]) -> list[float]:
    return [
        abs((b - a) - (d - c))
        for own, other in zip(ours, theirs, strict=True)
        for (a, b), (c, d) in zip(itertools.pairwise(own), itertools.pairwise(other), strict=True)
    ]


def cpu_us_at_exit(process: "subprocess.Popen[bytes]") -> float:
    usage = os.wait4(process.pid, 0)[2]
    return 1e6 * (usage.ru_utime + usage.ru_stime)


def at_scale(binary: str) -> None:
    with running_sim(["taskset", "-c", "0", binary], "--gap", "40ms") as sim:
        on_the_other_core = ["taskset", "-c", "1", binary]
        top = subprocess.Popen(
            [*on_the_other_core, "top", sim.url, "--interval", "500ms", "-o", sim.folder / "top.jsonl"],
            stdout=subprocess.DEVNULL,
        )
        time.sleep(1)
        load = f"-c {STREAMS} -n {STREAMS} --max-tokens {TOKENS} --warmup 0 --no-watch".split()
        run = subprocess.Popen(
            [*on_the_other_core, "run", sim.url, *load, "-o", sim.folder / "run.jsonl"],
            stdout=subprocess.DEVNULL,
        )
        run_us = cpu_us_at_exit(run)
        top.send_signal(signal.SIGINT)
        top_us = cpu_us_at_exit(top)
        seen = times_in(sim.folder / "top.jsonl")
    truth: list[Line] = sim.truth
    errors = gap_errors_us(seen, sorted(line["written_us"] for line in truth))
    chunks = STREAMS * TOKENS
    print_head(
        "streams", "requests timed", "gaps", "error p50, µs", "p99", "top's CPU a chunk, µs", "run's", "ratio"
    )
    figures = (
        f"{us:.1f}"
        for us in (percentile(errors, 0.5), percentile(errors, 0.99), top_us / chunks, run_us / chunks)
    )
    print_row(STREAMS, len(seen), f"{len(errors):,}", *figures, f"{top_us / run_us:.2f}")


def on_a_lossy_link(binary: str, folder: Path) -> None:
    """A router between the two drops packets, and the capture is made at the client."""
    with namespace() as server, namespace() as router, namespace() as client:
        for number, end in enumerate((server, client)):
            router.call("ip", *f"link add name to{number} type veth peer name wire netns {end.pid}".split())
            for place, device, host in ((router, f"to{number}", 2), (end, "wire", 1)):
                place.call("ip", "address", "add", f"192.0.2.{4 * number + host}/30", "dev", device)
                place.call("ip", "link", "set", "dev", device, "up")
            end.call("ip", "route", "add", "default", "via", f"192.0.2.{4 * number + 2}")
        router.call("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
        router.call(
            "nft",
            "add table ip loss; add chain ip loss passing { type filter hook forward priority 0; }; "
            "add rule ip loss passing numgen random mod 100 < 3 drop",
        )
        capture = [
            tool("tcpdump"),
            "-i",
            "wire",
            "-Z",
            "root",
            "-U",
            "-w",
            str(folder / "link.pcap"),
            f"tcp port {PORT}",
        ]
        sim = [
            binary,
            "sim",
            "--host",
            SERVER_ADDRESS,
            "--port",
            str(PORT),
            "--gap",
            "10ms",
            "--ttft",
            "50ms",
        ]
        with running([*server.launcher(), *sim]), running([*client.launcher(), *capture]):
            time.sleep(1)
            run = [binary, "run", f"http://{SERVER_ADDRESS}:{PORT}", "-c", "4", "-n", "40", "--warmup", "0"]
            subprocess.run(
                [*client.launcher(), *run, "-o", folder / "client.jsonl"],
                stdout=subprocess.DEVNULL,
                check=True,
            )
            time.sleep(1.5)
    subprocess.run(
        [binary, "import", folder / "link.pcap", "-o", folder / "link.jsonl"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    seen, own = times_in(folder / "link.jsonl"), times_in(folder / "client.jsonl")
    errors = gap_errors_us(seen, own)
    holes = sum(line.get("out_of_order", 0) for line in read_lines(folder / "link.jsonl"))
    longest_ms = [
        max(b - a for each in side for a, b in itertools.pairwise(each)) / 1e3 for side in (seen, own)
    ]
    print_head(
        "requests timed",
        "segments out of order",
        "gaps",
        "off the client's by p50, µs",
        "p99",
        "max",
        "longest gap, ms",
        "the client's",
    )
    print_row(
        len(seen),
        holes,
        f"{len(errors):,}",
        *(f"{percentile(errors, share):.0f}" for share in (0.5, 0.99, 1)),
        *(f"{ms:.1f}" for ms in longest_ms),
    )


if __name__ == "__main__":
    program = sys.argv[1] if len(sys.argv) > 1 else DEFAULT_BINARY
    at_scale(program)
    print()
    with tempfile.TemporaryDirectory() as name:
        on_a_lossy_link(program, Path(name))
