"""Input files of any size, for shake_limits.py. Each function writes into the current folder."""

import gzip
import itertools
import json
import random
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from rig import Line

HEADER: Line = {"kind": "tokentail-run", "version": 1, "started_unix_us": 1_800_000_000_000_000}
PROTOCOL: Line = {"kind": "protocol", "id": 0, "model": "m", "url": "u", "clock": "kernel"}
WEKA_CALL = '{"id":"s","block_size":64,"requests":[{"t":0,"type":"n","in":70,"out":1}]}\n'


def write_lines(name: str, lines: Iterable[Line]) -> str:
    with open(name, "w") as out:
        out.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    return name


def repeated(name: str, item: str, count: int, head: str = "", tail: str = "", size: int = 0) -> str:
    """`count` items, padded with spaces before the tail to `size` bytes."""
    with open(name, "w") as out:
        out.write(head)
        for text, times in ((item, count), (" ", size - len(head) - len(item) * count - len(tail))):
            for done in range(0, times, 10_000):
                out.write(text * min(10_000, times - done))
        out.write(tail)
    return name


def run_lines(
    requests: int = 40,
    gaps: int = 20,
    streams: int = 4,
    protocols: int = 1,
    turns: int = 0,
    samples: int = 0,
    rounds: int = 1,
    stall_one_in: int = 200,
    seed: int = 0,
    settings: Line | None = None,
) -> Iterator[Line]:
    """A closed loop with stalls. With `turns`, so many requests in a row are one session."""
    chance, free_us = random.Random(seed), [0] * streams
    usual_us = [chance.randint(15_000, 25_000) for _ in range(stall_one_in - 1)] + [300_000]
    yield HEADER
    for number in range(protocols):
        own = {"id": number, "model": f"m{number}", "streams": streams, "has_sessions": turns > 0}
        yield PROTOCOL | own | (settings or {})
    for number in range(requests):
        times = list(itertools.accumulate([chance.randint(10**5, 10**6), *chance.choices(usual_us, k=gaps)]))
        stream = number // max(turns, 1) % streams
        due_us = free_us[stream]
        free_us[stream] += times[-1]
        line: Line = {"kind": "request", "id": number, "outcome": "ok", "stream": stream}
        line |= {"protocol": number % protocols, "round": number * rounds // requests}
        line |= {"due_us": due_us, "sent_us": due_us, "end_us": free_us[stream]}
        line |= {"prompt_tokens": chance.randint(50, 2000), "output_tokens": len(times)}
        if turns:
            line |= {"session": number // turns, "turn": number % turns, "step": number % turns}
            line |= {"publishes": True}
        chunks = {"kinds": "t" * len(times), "after_due_us": times, "size_bytes": [4] * len(times)}
        yield line | {"chunks": chunks}
    for number in range(samples):
        at_us = number * max(free_us) // samples
        totals = dict.fromkeys(("server_cpu_us", "busy_us", "server_wait_us", "throttled_us"), at_us // 2)
        yield {"kind": "sample", "at_us": at_us, "running": streams, "waiting": number % 3} | totals
    yield {"kind": "end", "reason": "done"}


def run_file(**shape: int) -> str:
    return write_lines("run.jsonl", run_lines(**shape, settings=None))


def run_folder(count: int, differing: str = "") -> str:
    """Small runs. `differing` is a key of the protocol that counts up, such as rank or max_tokens."""
    Path("runs").mkdir()
    for number in range(count):
        settings = {"ranks": count, differing: number} if differing else {}
        write_lines(f"runs/{number}.jsonl", run_lines(4, 5, stall_one_in=9, seed=number, settings=settings))
    return "runs"


def vllm_results(requests: int = 10, gaps: int = 20, results: int = 1) -> str:
    result: Line = {"ttfts": [0.1] * requests, "itls": [[0.02] * gaps] * requests}
    result |= {"start_times": [number + 1 for number in range(requests)]}
    return write_lines("result.json", [result] * results)


def aiperf_records(count: int) -> str:
    times = {"time_to_first_token": 100, "inter_chunk_latency": [20] * 20, "request_latency": 500}
    metrics = {name: {"value": value, "unit": "ms"} for name, value in times.items()}
    starts = ({"request_start_ns": at * 10**8, "request_end_ns": (at + 5) * 10**8} for at in range(count))
    return write_lines("records.jsonl", ({"metadata": start, "metrics": metrics} for start in starts))


def guidellm_report(count: int) -> str:
    names = ("request_start", "first_token_iteration", "last_token_iteration", "request_end")
    good = [{"info": {"timings": {name: at + i for i, name in enumerate(names)}}} for at in range(count)]
    return write_lines("report.json", [{"benchmarks": [{"requests": {"successful": good}}]}])


def safetensors_model(tensors: int = 1, shards: int = 1, layers: int = 1) -> str:
    """`tensors` are for each shard."""
    folder = Path("model")
    places: dict[str, str] = {}
    folder.mkdir()
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        own = {
            f"layers.0.w{shard}_{at}": {"dtype": "U8", "shape": [1], "data_offsets": [at, at + 1]}
            for at in range(tensors)
        }
        places |= dict.fromkeys(own, name)
        header = json.dumps(own).encode()
        (folder / name).write_bytes(struct.pack("<Q", len(header)) + header + bytes(tensors))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (folder / "config.json").write_text(json.dumps({"num_hidden_layers": layers}))
    return str(folder)


def gguf_model(tensors: int = 1, keys: int = 1) -> str:
    def text(value: str) -> bytes:
        return struct.pack("<Q", len(value)) + value.encode()

    parts = [b"GGUF", struct.pack("<IQQ", 3, tensors, keys)]
    parts += [text("general.architecture"), struct.pack("<I", 8), text("llama")]
    parts += [text(f"key{at}") + struct.pack("<II", 4, 1) for at in range(keys - 1)]
    parts += [text(f"blk.0.w{at}") + struct.pack("<IQIQ", 1, 8, 0, 32 * at) for at in range(tensors)]
    Path("model.gguf").write_bytes(b"".join(parts) + bytes(32 * tensors + 32))
    return "model.gguf"


def weka_traces(sessions: int = 1, calls: int = 1, prompt_tokens: int = 0) -> str:
    """Each call's prompt is the one before it and one more block."""
    turn = [{"t": at, "type": "n", "in": 64 * at + 70, "out": 1, "api_time": 0.1} for at in range(calls)]
    for at, call in enumerate(turn):
        call |= {"in": prompt_tokens} if prompt_tokens else {"hash_ids": list(range(at + 1))}
    return write_lines(
        "weka.jsonl", ({"id": f"s{at}", "block_size": 64, "requests": turn} for at in range(sessions))
    )


def spans(count: int, in_a_trace: int = 4) -> str:
    told = {"gen_ai.operation.name": {"stringValue": "chat"}, "gen_ai.usage.output_tokens": {"intValue": 1}}
    told["gen_ai.usage.input_tokens"] = {"intValue": 20}
    attributes = [{"key": key, "value": value} for key, value in told.items()]

    def batch(at: int) -> Line:
        span: Line = {
            "traceId": f"{at // in_a_trace + 1:032x}",
            "spanId": f"{at + 1:016x}",
            "attributes": attributes,
        }
        span |= {
            "startTimeUnixNano": str(10**18 + at * 10**6),
            "endTimeUnixNano": str(10**18 + at * 10**6 + 10**5),
        }
        return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}

    return write_lines("spans.jsonl", map(batch, range(count)))


def recording(parts: int) -> str:
    """What a proxy leaves that rotates its file after every request."""
    Path("parts").mkdir()
    for line in run_lines(requests=parts, gaps=5):
        if line["kind"] == "request":
            lines = [HEADER, PROTOCOL | {"transport": "proxy"}, line, {"kind": "end", "reason": "done"}]
            write_lines(f"parts/calls.{line['id'] + 1:06}.jsonl", lines)
    return "parts"


def capture(calls: int = 1, chunks: int = 20, at_once: int = 1) -> str:
    """A pcap file of raw IP packets, with a connection for each call."""
    body = b'{"model":"m","stream":true,"messages":[{"role":"user","content":"Why?"}]}'
    request = b"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s" % (
        len(body),
        body,
    )
    token = b'data: {"choices":[{"delta":{"content":"a"}}]}\n\n'
    end = b'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'
    reply = [b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n", *[token] * chunks, end]
    fin, syn, ack = 1, 2, 16
    talk = [(0, syn, b""), (1, syn | ack, b""), (0, ack, request), *((1, ack, part) for part in reply)]
    talk += [(1, fin | ack, b""), (0, fin | ack, b"")]
    clock_us = itertools.count(1_700_000_000 * 10**6, 100)
    with open("calls.pcap", "wb") as out:
        out.write(struct.pack("<IHHQII", 0xA1B2C3D4, 2, 4, 0, 65535, 101))
        for first in range(0, calls, at_once):
            sent = [0, 0]
            for side, flags, payload in talk:
                for call in range(first, min(first + at_once, calls)):
                    step = -1 if side else 1
                    ip = struct.pack(
                        "!BBHIBBHII",
                        0x45,
                        0,
                        40 + len(payload),
                        0,
                        64,
                        6,
                        0,
                        *(0x0A000002 + call, 0x0A000001)[::step],
                    )
                    tcp = struct.pack(
                        "!HHIIBBHI", *(40000, 8000)[::step], *sent[::step], 0x50, flags, 65535, 0
                    )
                    out.write(
                        struct.pack("<IIII", *divmod(next(clock_us), 10**6), *[40 + len(payload)] * 2)
                        + ip
                        + tcp
                        + payload
                    )
                sent[side] += len(payload) + bool(flags & (syn | fin))
    return "calls.pcap"


def gzipped(name: str) -> str:
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes(), 1))
    return f"{name}.gz"
