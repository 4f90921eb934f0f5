"""What watching many pages of metrics costs: CPU, and the error of each gap against the sim's truth log.

Needs Linux and two cores. tokentail has one core to itself, so its scraping competes with its measuring.
"""

import argparse
import contextlib
import http.server
import os
import resource
import sys
import threading
from collections.abc import Iterator

from rig import DEFAULT_BINARY, print_head, print_row, read_lines, running_sim
from timing import TARGET_US, read_with_tokentail, score

TARGET_SHARE = 0.1
LABELS = 'engine="0",model_name="meta-llama/Llama-3.1-8B-Instruct"'
GAUGES = "num_requests_running num_requests_waiting kv_cache_usage_perc"
TOTALS = "num_preemptions prefix_cache_queries prefix_cache_hits prompt_tokens prompt_tokens_cached"
HISTOGRAMS = (
    "request_prompt_tokens request_generation_tokens iteration_tokens_total time_to_first_token_seconds "
    "inter_token_latency_seconds e2e_request_latency_seconds request_queue_time_seconds "
    "request_prefill_time_seconds request_decode_time_seconds"
)


def vllm_page(size_bytes: int) -> bytes:
    """vLLM's names and shapes, with further histograms that tokentail does not know to make up the size."""

    def lines(name: str, kind: str, *samples: str) -> str:
        head = f"# HELP vllm:{name} What it counts, in a sentence.\n# TYPE vllm:{name} {kind}\n"
        return head + "".join(f"vllm:{name}{sample} 12345.0\n" for sample in samples)

    def histogram(name: str) -> str:
        buckets = [f'_bucket{{{LABELS},le="{2.0**power}"}}' for power in range(20)]
        totals = [f"{suffix}{{{LABELS}}}" for suffix in ("_count", "_sum", "_created")]
        return lines(name, "histogram", *buckets, *totals)

    text = "".join(lines(name, "gauge", f"{{{LABELS}}}") for name in GAUGES.split())
    text += "".join(lines(f"{name}_total", "counter", f"{{{LABELS}}}") for name in TOTALS.split())
    text += "".join(map(histogram, HISTOGRAMS.split()))
    while len(text) < size_bytes:
        text += histogram(f"request_other_{len(text)}_seconds")
    return text.encode()


@contextlib.contextmanager
def serving(page: bytes) -> Iterator[str]:
    """Every path of the URL is that page. Its threads stay on the caller's present core."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))

    class Server(http.server.HTTPServer):
        request_queue_size = 1024

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("--pages", type=int, default=100)
    parser.add_argument("--page-bytes", type=int, default=100_000)
    parser.add_argument("--streams", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=750, help="of each stream, 20 ms apart")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        parser.error("this needs Linux and two cores")
    client_core, *_, server_core = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {server_core})
    run = ["taskset", "-c", str(client_core), options.binary, "run"]

    names = "pages,readings of each a second,scraping's share of a core,tokentail's in all"
    print_head(*names.split(","), "gaps", "error p50 (µs)", "p99", "max", "merged chunks")
    missed = False
    with serving(vllm_page(options.page_bytes)) as url:
        for pages in (0, options.pages) * options.rounds:
            flags = [f"--metrics={url}/{number}" for number in range(pages)]
            with running_sim([options.binary], "--gap", "20ms") as sim:
                cpu_s = -children_cpu_s()
                reading = read_with_tokentail([*run, *flags], sim, options.streams, options.tokens)
                cpu_s += children_cpu_s()
                lines = read_lines(sim.folder / "run.jsonl")
            seconds = lines[-1]["at_us"] / 1e6
            scraping_us = sum(x["cpu_us"] for x in lines if x["kind"] == "watched" and x["source"] == 0)
            share = scraping_us / 1e6 / seconds
            rate = sum("running" in line for line in lines) / max(pages, 1) / seconds
            p99_us, cells = score(reading, sim)
            print_row(pages, f"{rate:.2f}", f"{share:.1%}", f"{cpu_s / seconds:.1%}", *cells[:5])
            missed |= pages > 0 and (share > TARGET_SHARE or p99_us > TARGET_US)
    print(f"\nThe targets are under {TARGET_SHARE:.0%} of a core, and a p99 of at most {TARGET_US} µs.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
