"""What tokentail.wrap adds to each item, beside what the OpenAI SDK takes to make one.

Run it where tokentail and openai are installed. It uses no network.
"""

import importlib
import json
import time
from collections.abc import Callable, Iterable
from typing import Any

import tokentail

ITEMS, ROUNDS = 2000, 15
CHUNK = json.dumps(
    {
        "id": "chatcmpl-7f3a9c1e",
        "object": "chat.completion.chunk",
        "created": 1790000000,
        "model": "example",
        "choices": [{"index": 0, "delta": {"content": " word"}, "finish_reason": None}],
    }
)


def each_us(stream: Callable[[], Iterable[Any]]) -> float:
    started_ns = time.thread_time_ns()
    count = sum(1 for _ in stream())
    return (time.thread_time_ns() - started_ns) / count / 1e3


def main() -> None:
    chunk_type = importlib.import_module("openai.types.chat").ChatCompletionChunk
    streams: dict[str, Callable[[], Iterable[Any]]] = {
        "strings": lambda: (" word" for _ in range(ITEMS)),
        "OpenAI chunks": lambda: (chunk_type.construct(**json.loads(CHUNK)) for _ in range(ITEMS)),
    }
    print(f"CPU time for each item, best of {ROUNDS} alternating rounds")
    with tokentail.Recorder() as recorder:
        for name, stream in streams.items():
            rounds = [(each_us(stream), each_us(recorder.wrap(stream))) for _ in range(ROUNDS)]
            bare, wrapped = map(min, zip(*rounds, strict=True))
            print(f"{name:14} bare {bare:6.2f} us  wrapped {wrapped:6.2f} us  added {wrapped - bare:5.2f} us")


if __name__ == "__main__":
    main()
