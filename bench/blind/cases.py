"""The cases. Each expected cause was fixed from the plant alone."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from . import plants as p
from .link import Route
from .rig import Rig, Server

Plant = Callable[[Rig], Server]

TTFT, TPOT, GAP_TAIL = "ttft_ms.p50", "tpot_ms.p50", "gap_ms.p99"
CORES = len(os.sched_getaffinity(0))
SHORT = "-n 4 --max-tokens 24"
PREFIXED = "--prefix-tokens 300 --prompt-tokens 20 --max-tokens 12"
THINKING = 'root ::= "<think>" (" " [a-z]{2,7}){70} "</think>" (" " [a-z]{2,7})+'


@dataclass(frozen=True)
class Case:
    name: str
    server: str
    expected: str
    strength: str
    plant: Plant
    load: str
    bites: dict[str, float] = field(default_factory=dict)  # figure: how many times a healthy run's


def llama(
    name: str, expected: str, strength: str, plant: Plant, load: str, *bites: tuple[str, float]
) -> Case:
    return Case(name, "llama-server", expected, strength, plant, f"{load} --fixed-length", dict(bites))


def ollama(
    name: str, expected: str, strength: str, plant: Plant, load: str, *bites: tuple[str, float]
) -> Case:
    model = "" if "--mix" in load else "-m first"
    return Case(name, "ollama", expected, strength, plant, f"{load} {model}", dict(bites))


# fmt: off
HEALTHY = [
    llama("plain", "healthy", "nothing odd", lambda r: r.llama, "-n 5 --max-tokens 30"),
    ollama("plain-ollama", "healthy", "nothing odd", lambda r: r.ollama, "-n 5 --max-tokens 30"),
    llama("sparse-arrivals", "healthy", "open loop, mostly idle", lambda r: r.llama,
          "--rate 1.3 --arrivals constant -n 5 --max-tokens 10-24"),
    llama("mixed-lengths", "healthy", "varied lengths, sampled, some cancelled", lambda r: r.llama,
          "-n 8 --prompt-tokens 10-60 --max-tokens 6-40 --temperature 0.8 --cancel 25%"),
    llama("cached-chat", "healthy", "three turns, cached", lambda r: r.llama,
          "-n 2 --turns 3 --prompt-tokens 30 --turn-tokens 15 --think-time 150ms --max-tokens 16"),
    llama("roomy-quota", "healthy", "a quota of 1.8 cores, never reached",
          lambda r: p.quota(r, r.llama, 1.8), SHORT),
    llama("monitored", "healthy", "scraped 4 times a second", lambda r: p.scraped(r, r.llama), SHORT),
    llama("good-nginx", "healthy", "unbuffered nginx, 2 ms away",
          lambda r: p.across(r, p.nginx(r, r.far_llama), Route(0.002)), SHORT),
    llama("even-replicas", "healthy", "two equal replicas",
          lambda r: p.nginx(r, r.llama, r.start_llama()), "-n 6 --warmup 2 --max-tokens 20"),
    ollama("same-city", "healthy", "8 ms away", lambda r: p.across(r, r.far_ollama, Route(0.008)), SHORT),
    ollama("good-gateway", "healthy", "a gateway that takes 5 ms",
           lambda r: p.gateway(r, r.ollama, check_s=0.005), SHORT),
]

BEFORE_THE_FIRST_TOKEN = [
    llama("one-slot", "queueing", "4 streams, 1 slot", lambda r: r.start_llama("-np 1"),
          "-c 4 -n 8 --max-tokens 24", (TTFT, 4)),
    ollama("rush", "queueing", "6 arrivals a second, served one at a time", lambda r: r.far_ollama,
           "--rate 6 -n 8 --max-tokens 30", (TTFT, 4)),
    ollama("shared-ollama", "other-clients", "one other caller with longer answers",
           lambda r: p.callers(r, r.ollama, 1, 60), "-n 4 --max-tokens 12", (TTFT, 4)),
    llama("pasted-document", "long-prompt", "750 tokens", lambda r: r.llama,
          "-n 4 --warmup 0 --prompt-tokens 750 --max-tokens 6", (TTFT, 6)),
    ollama("retrieved-pages", "long-prompt", "400 to 900 tokens", lambda r: r.far_ollama,
           "-n 4 --warmup 0 --prompt-tokens 400-900 --max-tokens 8", (TTFT, 5)),
    llama("stamped-prompt", "prefix-cache-miss", "an id before a shared 300 tokens",
          lambda r: p.gateway(r, r.far_llama, stamp=True), f"-n 5 {PREFIXED}", (TTFT, 3)),
    llama("cache-off", "prefix-cache-miss", "each turn reads the whole chat again",
          lambda r: r.start_llama("--no-cache-prompt"),
          "-n 1 --turns 6 --prompt-tokens 350 --turn-tokens 20 --max-tokens 10", (TTFT, 3)),
    ollama("no-keep-alive", "cold-start", "unloaded after each answer",
           lambda r: r.start_ollama("OLLAMA_KEEP_ALIVE=0"),
           "-n 4 --warmup 0 --rate 0.7 --arrivals constant --max-tokens 12", (TTFT, 3)),
    ollama("two-models", "model-swap", "room for one of two models",
           lambda r: r.start_ollama("OLLAMA_MAX_LOADED_MODELS=1"),
           "-n 8 --mix first=1,second=1 --max-tokens 10", ("ttft_ms.p90", 3)),
    ollama("other-continent", "network-distance", "320 ms away",
           lambda r: p.across(r, r.far_ollama, Route(0.32)), "-n 4 --max-tokens 16", (TTFT, 2.5)),
    llama("full-firewall", "connection-setup", "each first SYN is dropped",
          lambda r: p.across(r, r.far_llama, Route(0.004, drops_first_syn=True)),
          "--api openai -m first --rate 1.5 --arrivals constant -n 5 --max-tokens 16", (TTFT, 4)),
    llama("small-plan", "rate-limit", "1 a second allowed, 2.5 sent",
          lambda r: p.nginx(r, r.far_llama, rules="limit_req zone=plan burst=1 nodelay;"),
          "--rate 2.5 --arrivals constant -n 10 --max-tokens 12", ("requests.failed", 1)),
    llama("moderation", "slow-gateway", "a check of 650 ms on each request",
          lambda r: p.gateway(r, r.far_llama, check_s=0.65), "-n 4 --max-tokens 16", (TTFT, 4)),
    llama("thinks-first", "hidden-reasoning", "70 words in think tags",
          lambda r: p.gateway(r, r.llama, fields={"grammar": THINKING, "ignore_eos": False}),
          "-n 3 --warmup 0 --max-tokens 110", ("first_visible_ms.p50", 5)),
]

BETWEEN_TOKENS = [
    llama("backup-job", "cpu-contention", "2 jobs a core", lambda r: p.busy_cores(r, r.llama, 2),
          SHORT, (TPOT, 1.8)),
    ollama("busy-desktop", "cpu-contention", "3 jobs a core", lambda r: p.busy_cores(r, r.ollama, 3),
           "-n 4 --max-tokens 16", (TPOT, 1.8)),
    llama("small-pod", "cpu-quota", "0.35 cores", lambda r: p.quota(r, r.llama, 0.35), SHORT, (TPOT, 1.8)),
    ollama("coarse-quota", "cpu-quota", "half a core by 400 ms",
           lambda r: p.quota(r, r.ollama, 0.5, 400_000), SHORT, (GAP_TAIL, 3)),
    llama("host-sized-threads", "too-many-threads", "64 threads a core",
          lambda r: r.start_llama(f"-t {64 * CORES}"), "-n 4 --max-tokens 12", (TPOT, 1.8)),
    llama("tight-memory", "memory-pressure", "room for 70% of the weights",
          lambda r: p.short_of_memory(r, 0.7), "-n 4 --max-tokens 10", (TPOT, 1.8)),
    llama("snapshots", "periodic-pause", "frozen for 300 ms in each second",
          lambda r: p.stopped_server(r, r.far_llama, (0.7, 0.3)), "-n 4 --max-tokens 70", (GAP_TAIL, 4)),
    llama("debugger", "server-blocked", "stopped for 0.25 to 0.8 s, irregularly",
          lambda r: p.stopped_server(r, r.llama, (0.9, 0.5), (0.25, 0.8), (1.3, 0.25), (0.5, 0.6)),
          "-n 5 --max-tokens 36", ("gap_ms.max", 5)),
    llama("documents-among-chats", "prefill-interference", "a few long prompts among 3 streams",
          lambda r: r.llama, "-c 3 -n 8 --prompt-tokens lognormal:80:700 --max-tokens 15-45", (GAP_TAIL, 5)),
    llama("wide-batch", "batch-slowdown", "12 streams on one thread", lambda r: r.start_llama("-np 12"),
          "-c 12 -n 12 --prompt-tokens 8 --max-tokens 40", (TPOT, 2.5)),
    llama("crowded", "other-clients", "3 other callers in the batch",
          lambda r: p.callers(r, r.far_llama, 3, 40), "-n 4 --max-tokens 16", (TPOT, 1.8)),
    llama("full-buffers", "buffering", "sent in blocks of 4 kB",
          lambda r: p.gateway(r, r.llama, flush_bytes=4096),
          "-n 4 --max-tokens 50", (GAP_TAIL, 4)),
    ollama("timed-flush", "buffering", "flushed every 250 ms",
           lambda r: p.gateway(r, r.far_ollama, flush_s=0.25), "-n 4 --max-tokens 50", (GAP_TAIL, 4)),
    llama("bad-wifi", "packet-loss", "12% lost, 50 ms away",
          lambda r: p.across(r, r.far_llama, Route(0.05, 0.12)), "-n 4 --max-tokens 50", (GAP_TAIL, 3)),
    llama("sick-replica", "uneven-replicas", "one of two has a fifth of a core",
          lambda r: p.nginx(r, r.far_llama, p.quota(r, r.start_llama(far=True), 0.2, 10_000)),
          "-n 8 --warmup 2 --max-tokens 10", ("tpot_ms.p90", 2.5)),
    llama("many-logprobs", "costly-request", "30,000 log probabilities a token", lambda r: r.llama,
          "-n 4 --max-tokens 10 --extra n_probs=30000", (TPOT, 1.8)),
    llama("bad-draft", "poor-speculation", "a draft as large as the model, mostly rejected",
          lambda r: r.start_llama(f"-md {r.model} --spec-type draft-simple --spec-draft-n-max 8"
                                  " --spec-draft-p-min 0"),
          "-n 4 --max-tokens 16 --temperature 1.5", (TPOT, 1.8)),
    llama("starved-client", "client-overload", "the client runs a fifth of the time",
          lambda r: p.stopped_client(r, r.llama, (0.12, 0.5)),
          "--rate 2 -n 6 --max-tokens 16", ("ttft_ms.p90", 2.5)),
]

PAIRS = [
    llama("busy-and-long", "cpu-contention+long-prompt", "2 jobs a core, 350 tokens",
          lambda r: p.busy_cores(r, r.llama, 2), "-n 3 --warmup 0 --prompt-tokens 350 --max-tokens 20",
          (TTFT, 5), (TPOT, 1.8)),
    ollama("queued-and-held", "queueing+buffering", "3 streams served in turn, flushed every 300 ms",
           lambda r: p.gateway(r, r.ollama, flush_s=0.3), "-c 3 -n 6 --max-tokens 40",
           (TTFT, 4), (GAP_TAIL, 4)),
    llama("checked-and-frozen", "slow-gateway+periodic-pause", "a check of 500 ms; frozen 300 ms in 800",
          lambda r: p.gateway(r, p.stopped_server(r, r.far_llama, (0.5, 0.3)), check_s=0.5),
          "-n 4 --warmup 0 --max-tokens 60", (TTFT, 4), (GAP_TAIL, 4)),
    llama("small-and-single", "cpu-quota+queueing", "0.3 cores, 3 streams, 1 slot",
          lambda r: p.quota(r, r.start_llama("-np 1"), 0.3), "-c 3 -n 6 --max-tokens 14",
          (TTFT, 5), (TPOT, 1.8)),
]
# fmt: on

CASES = HEALTHY + BEFORE_THE_FIRST_TOKEN + BETWEEN_TOKENS + PAIRS
