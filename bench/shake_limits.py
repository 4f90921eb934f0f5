"""Each limit of docs/limits.md from both sides, and each command that reads files at ten times the size.

usage: shake_limits.py [--binary PATH] [limits|growth] [WORD...]    only the rows that hold a WORD

Every command runs under a cap on memory and CPU time, so give it a build without sanitizers.
It needs GNU time and 1.1 GB of temporary disk, and exits with 1 on a miss.
"""

import argparse
import contextlib
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import shake_files as files
from rig import DEFAULT_BINARY, print_head, print_row, read_lines

KIB, MIB = 1 << 10, 1 << 20
MEMORY_CAP, CPU_CAP_S, REFUSAL_CAP_S = 4096 * MIB, 60, 10
# Ten times the input may cost this much more. Shorter times than the least are mostly noise.
MOST_GROWTH, LEAST_JUDGED_S = 25, 0.5
LIMITS_PAGE = Path(__file__).resolve().parents[1] / "docs" / "limits.md"
CAPPED = ["sh", "-c", f'ulimit -v {MEMORY_CAP // KIB} && ulimit -t {CPU_CAP_S} && exec "$@"', "sh"]


class Rig:
    binary = DEFAULT_BINARY
    sim = ""  # its URL
    light_run = ""  # a run file that `predict` can fit


@dataclass
class Outcome:
    code: int  # the exit code, or the HTTP status
    words: str
    cpu_s: float = 0
    peak_bytes: int = 0


def tokentail(*arguments: object, stdin: str = os.devnull) -> Outcome:
    # A child's peak starts at its parent's, so GNU time stands between us and it.
    command = [*CAPPED, "/usr/bin/time", "-o", "usage", "-f", "%U %S %M", Rig.binary, *map(str, arguments)]
    with open(stdin) as source, open("stdout", "w+b") as out:
        done = subprocess.run(command, stdin=source, stdout=out, stderr=subprocess.PIPE)
        out.seek(0)
        words = (done.stderr + out.read(4 * KIB)).decode(errors="replace")
    user_s, system_s, peak_kib = Path("usage").read_text().split()[-3:]
    return Outcome(done.returncode, words, float(user_s) + float(system_s), int(peak_kib) * KIB)


@contextlib.contextmanager
def serving(*arguments: object) -> Iterator[str]:
    """What a sim or a proxy says as it starts: where it listens, or why it does not."""
    command = [*CAPPED, Rig.binary, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout
            line = process.stdout.readline()
            yield line if url_in(line) else line + process.stdout.read()
        finally:
            process.terminate()


def url_in(line: str) -> str:
    return "".join(re.findall(r"listening on (http://[\d.:]+)", line))


def starts(*arguments: object) -> Outcome:
    with serving(*arguments) as line:
        return Outcome(0 if url_in(line) else 2, line)


def run(*options: object, url: str = "", command: str = "run") -> Outcome:
    usual = ("--api", "openai", "--model", "m", "--warmup", 0, "-o", "out.jsonl", "--force")
    return tokentail(command, url or Rig.sim, *usual, *options)


def once(*options: object) -> Outcome:
    return run("-n", 1, *options)


def replied(head_bytes: int = 200, event_bytes: int = 0, depth: int = 2) -> Outcome:
    """A run against a server that gives one reply of that shape."""
    head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\nX: "
    event = f'{{"x":{nested(depth - 1)},"choices":[{{"delta":{{"content":"a"}},"finish_reason":"stop"}}]}}'
    reply = f"{head.ljust(head_bytes - 4, 'x')}\r\n\r\n{('data: ' + event).ljust(event_bytes)}\n\ndata: [DONE]\n\n"

    def answer(listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                with contextlib.suppress(ConnectionError), listener.accept()[0] as client:
                    is_post = client.recv(MIB).startswith(b"POST")
                    client.sendall(reply.encode() if is_post else b"HTTP/1.0 404 No\r\n\r\n")
                    client.shutdown(socket.SHUT_WR)
                    client.recv(MIB)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=(listener,), daemon=True).start()
        return run("-n", 1, url=f"http://127.0.0.1:{listener.getsockname()[1]}")


def despite_413(outcome: Outcome) -> Outcome:
    """A request that is too large for the sim was still made and sent."""
    return replace(outcome, code=0) if "413" in outcome.words else outcome


def nested(depth: int) -> str:
    return "[" * depth + "]" * depth


def posted(url: str, head_bytes: int = 200, body_bytes: int = 0, depth: int = 2) -> Outcome:
    body = f'{{"x":{nested(depth - 1)},"model":"m","messages":[{{"role":"user","content":"a"}}]}}'
    body = body.ljust(body_bytes)
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\nKeep-Alive: "
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), CPU_CAP_S) as server:
        with contextlib.suppress(ConnectionError):
            server.sendall(f"{head.ljust(head_bytes - 4, 'x')}\r\n\r\n{body}".encode())
        reply = http.client.HTTPResponse(server)
        reply.begin()
        return Outcome(0 if reply.status == 200 else reply.status, f"HTTP {reply.status}")


def proxied(**shape: int) -> Outcome:
    with serving("proxy", "--upstream", Rig.sim, "-o", "out.jsonl", "--force") as line:
        return posted(url_in(line), **shape)


def floor(model: str) -> Outcome:
    return tokentail("floor", model, "--bandwidth", "1GB/s")


def imported(name: str) -> Outcome:
    return tokentail("import", name, "-o", os.devnull, "--json")


def check(budget: str) -> Outcome:
    return tokentail("check", files.run_file(), "--budget", budget)


def listed(pattern: str, count: int, between: str = ",") -> str:
    return between.join(pattern.format(number + 1) for number in range(count))


def text(item: str, count: int = 1, head: str = "", tail: str = "", size: int = 0) -> str:
    return files.repeated("input.txt", item, count, head, tail, size)


def long_run_line(size: int) -> str:
    above = Path(files.run_file()).read_text()
    return text('{"kind":"note"', head=above, tail="}\n", size=len(above) + size + 1)


def with_sources(count: int) -> str:
    head, protocol, *rest = files.run_lines()
    sources = [{"kind": "source", "id": at, "role": "server", "name": f"s{at}"} for at in range(count)]
    return files.write_lines("run.jsonl", [head, protocol | {"source": 0}, *sources, *rest])


def record_light_run(folder: str) -> str:
    with serving("sim", "--slots", 4, "--ttft", "10ms", "--gap", "3ms") as line, in_a_new_folder():
        run("-c", 3, "-n", 30, "--max-tokens", "10-30", url=url_in(line))
        return shutil.copy("out.jsonl", folder)


def light_runs(count: int) -> list[str]:
    head, *rest = read_lines(Path(Rig.light_run))
    heads = (head | {"started_unix_us": head["started_unix_us"] + at * 10**8} for at in range(count))
    return [files.write_lines(f"{at}.jsonl", [own, *rest]) for at, own in enumerate(heads)]


def top(count: int) -> Outcome:
    with contextlib.ExitStack() as sims:
        urls = [url_in(sims.enter_context(serving("sim"))) for _ in range(count)]
        return tokentail("top", "--duration", "1s", *urls)


def tune(names: int, values: int) -> Outcome:
    """Only the first name has more than one value."""
    launch = f"env {listed('K{0}={{k{0}}}', names, ' ')} {Rig.binary} sim --port {{port}} --ttft 0 --gap 0"
    varied = [f"--vary=k{at + 1}={listed('{}', 1 if at else values)}" for at in range(names)]
    return tokentail("tune", "--launch", launch, *varied, "-n", 1, "--rounds", 2, "--warmup", 0)


def large_config(size: int) -> str:
    model = files.safetensors_model()
    files.repeated(f"{model}/config.json", "{", 1, tail="}", size=size)
    return model


TALK = (
    '{"conversations":[{"from":"human","value":"%s"},{"from":"gpt","value":"An answer of some length."}]}\n'
)
SHORT_TALK, LONG_TALK = TALK % "Why is the sky blue?", TALK % ("Why is the sky blue? " * 150)
AZURE = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
CHECKED = '{"prompt":"Why?","expected":"So","max_tokens":1,"tools":[{"name":"f","parameters":{}}]}\n'
RESULT = '{"ttfts":[0.1],"itls":[[0.02]]}\n'


@dataclass
class Limit:
    row: str  # how its row in docs/limits.md starts
    stated: str  # as that row has it
    value: int
    attempt: Callable[[int], Outcome]
    refusal: str = ""  # what the refusal must say, if not `stated`


# A row is one line, however long.
# ruff: noqa: E501
# fmt: off
LIMITS = [
    Limit("a prompt file", "128 MiB", 128 * MIB, lambda n: once("--prompts", text("Why? " * 40 + "\n", 600_000, size=n))),
    Limit("a prompt file", "1,000,000", 10**6, lambda n: once("--prompts", text('{"prompt":"Why?"}\n', n))),
    Limit("a ShareGPT file", "1,024 MiB", 1024 * MIB, lambda n: once("--prompts", text(LONG_TALK, 300_000, size=n))),
    Limit("a ShareGPT file", "1,000,000", 10**6, lambda n: once("--prompts", text(SHORT_TALK, n))),
    Limit("a trace", "2,000,000", 2 * 10**6, lambda n: once("--trace", text(f"0,{n},1\n", 1, AZURE))),
    Limit("a prompt file", "63", 63, lambda n: tokentail("run", Rig.sim, "--warmup", 0, "--max-tokens", 1, "--prompts", text(listed('{{"prompt":"Why?","model":"m{}"}}\n', n, "")))),
    Limit("a replay", "5,000,000", 5 * 10**6, lambda n: once("--replay", text(files.WEKA_CALL, n))),
    Limit("a replay", "2,000,000", 2 * 10**6, lambda n: once("--replay", files.weka_traces(prompt_tokens=n))),
    Limit("a replay", "512 MiB", 512 * MIB, lambda n: once("--replay", text(files.WEKA_CALL[:-2], tail="}\n", size=n))),
    Limit("a run file", "10,000", 10_000, lambda n: tokentail("show", with_sources(n))),
    Limit("a [recording", "10,000", 10_000, lambda n: tokentail("show", files.recording(n))),
    Limit("a prompt file", "128 MiB", 128 * MIB, lambda n: once("--prompts", files.gzipped(text("Why? " * 40 + "\n", 600_000, size=n)))),
    Limit("a scenario", "1 MiB", MIB, lambda n: once("--scenario", text("seed = 1\n", size=n))),
    Limit("a budget", "1 MiB", MIB, lambda n: check(text("chat\n", size=n))),
    Limit("a budget", "32", 32, lambda n: check(listed("ttft.p50<{}s", n))),
    Limit("a run file", "512 MiB", 512 * MIB, lambda n: tokentail("show", long_run_line(n))),
    Limit("a run file", "10,000", 10_000, lambda n: tokentail("show", files.run_file(protocols=n, requests=n))),
    Limit("`import`", "512 MiB", 512 * MIB, lambda n: imported(text(RESULT, size=n))),
    Limit("`import`", "2,000,000", 2 * 10**6, lambda n: imported(files.vllm_results(n, 1))),
    Limit("`import`", "10,000", 10_000, lambda n: imported(text(RESULT, n))),
    Limit("`translate`", "1 MiB", MIB, lambda n: tokentail("translate", "-", stdin=text("--model m", size=n))),
    Limit("`translate`", "1,000", 1000, lambda n: tokentail("translate", "--model", "m", *["--ignore-eos"] * (n - 2))),
    Limit("`compare`, `history`", "10,000", 10_000, lambda n: tokentail("history", files.run_folder(n))),
    Limit("`compare`, `history`", "4", 4, lambda n: tokentail("history", files.run_file(), "--figures", listed("ttft.p50", n))),
    Limit("`report`", "12", 12, lambda n: tokentail("report", files.run_folder(n))),
    Limit("a model", "1,024", 1024, lambda n: floor(files.safetensors_model(layers=n))),
    Limit("a model", "4,096", 4096, lambda n: floor(files.safetensors_model(shards=n))),
    Limit("a model", "16 MiB", 16 * MIB, lambda n: floor(large_config(n))),
    Limit("a GGUF header", "262,144", 1 << 18, lambda n: floor(files.gguf_model(tensors=n))),
    Limit("a GGUF header", "65,536", 1 << 16, lambda n: floor(files.gguf_model(keys=n))),
    Limit("`--prompt-tokens`", "2,000,000", 2 * 10**6, lambda n: once("--prompt-tokens", n)),
    Limit("`--prompt-tokens`", "2,000,000", 2 * 10**6, lambda n: once("--prefix-tokens", n)),
    Limit("`--max-tokens`", "10,000,000", 10**7, lambda n: once("--max-tokens", n, "--cancel", 1, "--cancel-after", 1)),
    Limit("`--turns`", "1,000", 1000, lambda n: once("--turns", n, "--turn-tokens", 1, "--max-tokens", 1)),
    Limit("`--turns`", "1,000", 1000, lambda n: once("--steps", n, "--step-tokens", 1, "--tool-tokens", 3)),
    Limit("`--fan-out`", "256", 256, lambda n: once("--steps", 2, "--fan-out", n)),
    Limit("`--images`", "256", 256, lambda n: once("--images", f"{n}x16x16")),
    Limit("`--images`", "256", 256, lambda n: once("--audio", f"{n}x100ms")),
    Limit("`--images`", "8,192", 8192, lambda n: once("--images", f"{n}x16"), "8192"),
    Limit("`--images`", "1 hour", 3600, lambda n: despite_413(once("--audio", f"{n}s")), "1h"),
    Limit("`--inputs`", "100,000", 100_000, lambda n: run("-n", 1, "--inputs", n, "--api", "rerank", "--prompt-tokens", 24)),
    Limit("`--host`", "64", 64, lambda n: once(*listed("--host=box{}", n).split(","))),
    Limit("servers in `top`", "16", 16, top),
    Limit("`--metrics`", "512", 512, lambda n: once(*listed(f"--metrics={Rig.sim}/metrics?{{}}", n).split(","))),
    Limit("`--prometheus`", "16", 16, lambda n: once("--prometheus", Rig.sim, *listed('--selector=job="{}"', n).split(","))),
    Limit("`--prometheus`", "4,096", 4096, lambda n: once("--prometheus", Rig.sim, "--selector", f'job="{"j" * (n - 6)}"'), "4096"),
    Limit("`predict`", "64", 64, lambda n: tokentail("predict", *light_runs(n), "-c", 2)),
    Limit("`predict`", "1,024", 1024, lambda n: tokentail("predict", Rig.light_run, "-c", 2, "--replicas", n)),
    Limit("a list of distributions", "16", 16, lambda n: once("--max-tokens", listed("{}", n, "/"))),
    Limit("`--mix`", "64", 64, lambda n: tokentail("run", Rig.sim, "-n", 1, "--warmup", 0, "--mix", listed("m{}", n))),
    Limit("`--stop`", "16", 16, lambda n: once(*listed("--stop={}", n).split(","))),
    Limit("`--rate`", "1,000,000", 10**6, lambda n: once("--rate", n), "1000000"),
    Limit("`--threads`", "256", 256, lambda n: run("-n", n, "-c", n, "--threads", n, "--max-tokens", 1)),
    Limit("`--concurrency`", "100,000", 100_000, lambda n: once("-c", n)),
    Limit("targets", "16", 16, lambda n: once(*listed(Rig.sim + "/v1/chat/completions?{}", n - 1).split(","))),
    Limit("`--ranks`", "10,000", 10_000, lambda n: tokentail("merge", *sorted(Path(files.run_folder(n, "rank")).iterdir()), "-o", "all"), "10000"),
    Limit("a duration", "366 days", 366 * 24, lambda n: once("--timeout", f"{n}h"), "--timeout"),
    Limit("a URL", "1,022", 1022, lambda n: run("-n", 1, url=Rig.sim + "/v1/chat/completions".rjust(n + 1, "/"))),
    Limit("a URL", "2,046", 2046, lambda n: run("-n", 1, url=f"{Rig.sim}/v1/chat/completions?{'q' * n}")),
    Limit("`sweep --vary`", "64", 64, lambda n: run("--vary", "prompt-tokens=" + listed("{}0", n), "-n", 1, "--cool-down", 0, command="sweep")),
    Limit("`tune --vary`", "64", 64, lambda n: tune(1, n)),
    Limit("`tune --vary`", "8", 8, lambda n: tune(n, 2)),
    Limit("a reply's headers", "64 KiB", 64 * KIB, lambda n: replied(head_bytes=n)),
    Limit("one event", "32 MiB", 32 * MIB, lambda n: replied(event_bytes=n)),
    Limit("one event", "128", 128, lambda n: replied(depth=n)),
    Limit("the sim: a request's headers", "64 KiB", 64 * KIB, lambda n: posted(Rig.sim, head_bytes=n), "400"),
    Limit("the sim: a request's body", "32 MiB", 32 * MIB, lambda n: posted(Rig.sim, body_bytes=n), "413"),
    Limit("the sim: JSON nesting", "128", 128, lambda n: posted(Rig.sim, depth=n), "400"),
    Limit("the sim: an answer", "1,000,000", 10**6, lambda n: starts("sim", "--tokens", n)),
    Limit("the sim: a duration", "1 hour", 3600, lambda n: starts("sim", "--ttft", f"{n}s"), "--ttft"),
    Limit("the sim: a duration", "32", 32, lambda n: starts("sim", *["--fault=stall=1ms,at=1"] * n)),
    Limit("the proxy: a request's headers", "64 KiB", 64 * KIB, lambda n: proxied(head_bytes=n), "431"),
    Limit("the proxy: a request's body", "32 MiB", 32 * MIB, lambda n: proxied(body_bytes=n), "413"),
    Limit("the proxy: upstreams", "8", 8, lambda n: starts("proxy", "--hedge", "1s", *[f"--upstream={Rig.sim}"] * n)),
]

Commands = list[list[object]]


def readers(name: str) -> Commands:
    exports: Commands = [["export", name, "--format", kind] for kind in ("csv", "chunks", "vllm", "trace")]
    return [["show", name], ["why", name], ["check", name, "--budget", "chat,gap.p99<1s,throughput>1"],
            ["compare", name, name], ["history", name], ["report", name], *exports]


def importer(name: str) -> Commands:
    return [["import", name, "-o", os.devnull]]


def sender(option: str, name: str) -> Commands:
    return [["run", Rig.sim, "-n", 1, "--warmup", 0, option, name]]


# A dimension, its usual size, and the commands to time on files of a given size.
GROWTH: list[tuple[str, int, Callable[[int], Commands]]] = [
    ("requests", 5000, lambda n: readers(files.run_file(requests=n))),
    ("gaps of 20 requests", 5000, lambda n: readers(files.run_file(requests=20, gaps=n))),
    ("gaps, a fifth of them stalls", 5000, lambda n: readers(files.run_file(requests=20, gaps=n, stall_one_in=5))),
    ("streams", 1000, lambda n: readers(files.run_file(requests=3 * n, streams=n))),
    ("protocols", 1000, lambda n: readers(files.run_file(requests=5 * n, protocols=n))),
    ("rounds", 1000, lambda n: readers(files.run_file(requests=4 * n, protocols=2, rounds=n))),
    ("sessions", 1000, lambda n: readers(files.run_file(requests=4 * n, turns=4))),
    ("turns of a session", 3000, lambda n: readers(files.run_file(requests=n, turns=n))),
    ("samples", 20_000, lambda n: readers(files.run_file(requests=n // 10, samples=n))),
    ("files", 1000, lambda n: [["history", files.run_folder(n)], ["compare", "runs", "runs"]]),
    ("files, all unlike", 1000, lambda n: [["history", files.run_folder(n, "max_tokens")]]),
    ("ranks", 1000, lambda n: [["merge", "-o", "all", *Path(files.run_folder(n, "rank")).iterdir()]]),
    ("vLLM's requests", 5000, lambda n: importer(files.vllm_results(n))),
    ("vLLM's gaps", 10_000, lambda n: importer(files.vllm_results(gaps=n))),
    ("vLLM's results", 1000, lambda n: importer(files.vllm_results(5, results=n))),
    ("AIPerf's records", 5000, lambda n: importer(files.aiperf_records(n))),
    ("GuideLLM's requests", 5000, lambda n: importer(files.guidellm_report(n))),
    ("GGUF tensors", 20_000, lambda n: [["floor", files.gguf_model(n), "--bandwidth", "1GB/s"]]),
    ("shards of 30 tensors", 400, lambda n: [["floor", files.safetensors_model(30, n), "--bandwidth", "1GB/s"]]),
    ("words", 99, lambda n: [["translate", "--model", "m", *listed("--x{}", n).split(",")]]),
    ("prompts in CSV", 100_000, lambda n: sender("--prompts", text('1,"Why, then?"\n', n, "id,prompt\n"))),
    ("conversations", 50_000, lambda n: sender("--prompts", text(SHORT_TALK, n))),
    ("prompts with checks", 50_000, lambda n: sender("--prompts", text(CHECKED, n))),
    ("requests, compressed", 5000, lambda n: readers(files.gzipped(files.run_file(requests=n)))),
    ("parts of a recording", 500, lambda n: [[name, "parts" if at else files.recording(n)] for at, name in enumerate(("show", "why", "report"))]),
    ("captured calls", 2000, lambda n: importer(files.capture(n))),
    ("captured chunks of a call", 20_000, lambda n: importer(files.capture(chunks=n))),
    ("captured calls at once", 1000, lambda n: importer(files.capture(n, at_once=n))),
    ("replayed requests", 10_000, lambda n: sender("--replay", files.run_file(requests=n))),
    ("replayed sessions", 500, lambda n: sender("--replay", files.weka_traces(n, 5))),
    ("spans", 10_000, lambda n: sender("--replay", files.spans(n))),
    ("predicted streams", 100, lambda n: [["predict", Rig.light_run, "-c", n]]),
    ("a trace's rows", 100_000, lambda n: sender("--trace", text("2023-11-16 18:15:46.68,9,1\n", n, AZURE))),
]
# fmt: on


@contextlib.contextmanager
def in_a_new_folder() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        yield
        os.chdir(LIMITS_PAGE.parent)


def cost(outcome: Outcome) -> str:
    return f"{outcome.cpu_s:.2f} s, {outcome.peak_bytes / 1e6:,.0f} MB" if outcome.peak_bytes else "-"


def is_done(outcome: Outcome) -> bool:
    """Any verdict will do."""
    return outcome.code in (0, 1, 4)


def stated_rows() -> list[str]:
    """The page's rows. Those under the sim's or the proxy's heading start with its name."""
    rows, owner = [], ""
    for line in LIMITS_PAGE.read_text().splitlines():
        if line.startswith("## "):
            owner = f"{line[3:].lower()}: " if line in ("## The sim", "## The proxy") else ""
        rows.append(owner + line.removeprefix("| "))
    return rows


def try_limit(limit: Limit) -> bool:
    with in_a_new_folder():
        inside = limit.attempt(limit.value)
    with in_a_new_folder():
        past = limit.attempt(limit.value + 1)
    number = re.compile(rf"(?<![\d,]){limit.stated}(?![\d,]\d)")
    misses = {
        "the page says otherwise": not any(
            row.lower().startswith(limit.row.lower()) and number.search(row) for row in stated_rows()
        ),
        f"inside: {inside.code} {inside.words[:200]!r}": not is_done(inside),
        f"past: {past.code} {past.words[:200]!r}": is_done(past)
        or (limit.refusal or limit.stated) not in past.words,
        "refused slowly": past.cpu_s > REFUSAL_CAP_S,
    }
    verdict = "; ".join(what for what, is_so in misses.items() if is_so)
    print_row(limit.row, limit.stated, cost(inside), cost(past), f"MISS: {verdict}" if verdict else "ok")
    return not verdict


def try_growth(dimension: str, usual: int, commands: Callable[[int], Commands]) -> list[bool]:
    def measure(size: int, name: str = "") -> dict[str, Outcome]:
        with in_a_new_folder():
            named = {f"{w[0]} {w[-1]}" if w[0] == "export" else str(w[0]): w for w in commands(size)}
            return {own: tokentail(*words) for own, words in named.items() if name in ("", own)}

    def is_steep(small: Outcome, large: Outcome) -> bool:
        is_slow = large.cpu_s > max(MOST_GROWTH * small.cpu_s, LEAST_JUDGED_S)
        return is_slow or large.peak_bytes > MOST_GROWTH * small.peak_bytes

    results = []
    for (name, small), large in zip(measure(usual).items(), measure(10 * usual).values(), strict=True):
        # A shared machine can double one time.
        if is_done(large) and is_steep(small, large):
            small, large = measure(usual, name)[name], measure(10 * usual, name)[name]
        failure = "".join(f"{each.code} {each.words[:200]!r}" for each in (small, large) if not is_done(each))
        verdict = f"MISS: {failure or 'worse than linear'}" if failure or is_steep(small, large) else "ok"
        ratios = large.cpu_s / max(small.cpu_s, 0.01), large.peak_bytes / small.peak_bytes
        print_row(f"{10 * usual:,} {dimension}", name, cost(large), *(f"{x:.1f}" for x in ratios), verdict)
        results.append(verdict == "ok")
    return results


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--binary", default=DEFAULT_BINARY)
    parser.add_argument("part", nargs="?", choices=("limits", "growth"))
    parser.add_argument("words", nargs="*", default=[""])
    chosen = parser.parse_args()
    os.environ["TOKENTAIL_SSH"] = "false"  # --host must reach no machine
    Rig.binary = str(Path(chosen.binary).resolve())

    def is_wanted(name: str) -> bool:
        return any(word in name for word in chosen.words)

    results: list[bool] = []
    with serving("sim", "--ttft", 0, "--gap", 0) as line, tempfile.TemporaryDirectory() as folder:
        Rig.sim, Rig.light_run = url_in(line), record_light_run(folder)
        if chosen.part != "growth":
            print_head("What", "Limit", "At it", "One past it", "Verdict")
            results += [try_limit(limit) for limit in LIMITS if is_wanted(limit.row)]
            print()
        if chosen.part != "limits":
            print_head("Size", "Command", "CPU, peak memory", "× CPU of a tenth", "× memory", "Verdict")
            results += [result for row in GROWTH if is_wanted(row[0]) for result in try_growth(*row)]
    print(f"\n{results.count(True)} of {len(results)} ok")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
