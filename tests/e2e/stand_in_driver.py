"""A driver with no model, written from docs/drivers.md alone. Its options choose how it misbehaves.

The "model" is a file, to which it appends every line that it reads or writes, and its processes' ids.
"""

import json
import os
import signal
import subprocess
import sys
import time

TEXTS = ["One", "", " two", " three"]


def now_us():
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1000


def note(line):
    print(json.dumps(line), file=truth, flush=True)


def send(event, **fields):
    note({"event": event, **fields})
    print(json.dumps({"event": event, **fields}), flush=True)


def misbehave(moment, number=0):
    if options.get("when") != moment:
        return False
    fault = options["fault"]
    print("\x1b[31mout of cheese", file=sys.stderr, flush=True)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "exit":
        sys.exit(7)
    elif fault == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        note({"hangs": True})
        time.sleep(60)
    elif fault == "garble":
        print("Loading weights... 10%", flush=True)
    elif fault == "half":
        print('{"event":"token","text":"private', flush=True)
    elif fault == "endless":
        sys.stdout.write("x" * (40 << 20))
    elif fault == "noisy":
        sys.stderr.write("chatter\n" * 100_000)
        send("progress", share=0.5)
    elif fault == "wall-clock":
        send("token", id=number, at_us=time.time_ns() // 1000, text="x")
    elif fault == "backwards":
        send("token", id=number, at_us=1, text="x")
    elif fault == "error":
        send("error", id=number, at_us=now_us(), message="no room in the context")
    elif fault == "fail":
        send("failed", message="no such runtime", next_step="install it", usage="usage" in options)
    return fault in ("error", "ignore")


def answer(numbers):
    """The answers take turns, as in a batch."""
    for number in numbers:
        send("start", id=number, at_us=now_us())
    for count, text in enumerate(TEXTS, 1):
        if count == 2 and misbehave(f"request{numbers[0]}", numbers[0]):
            return
        for number in reversed(numbers):
            send("token", id=number, at_us=now_us(), tokens=count, text=text + "!" * number * bool(text))
    for number in numbers:
        counts = {"tokens": len(TEXTS), "prompt_tokens": 9, "cached_tokens": 2, "peak_memory_bytes": 5000}
        send("done", id=number, at_us=now_us(), finish="length", **counts)


load = json.loads(sys.stdin.readline())
options = load["options"]
with open(load["model"], "a") as truth:
    note(load)
    worker = subprocess.Popen(["sleep", "60"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    note({"pids": [os.getpid(), worker.pid]})
    misbehave("load")
    facts = {"name": "stand-in", "version": "1.2", "load_us": 1500, "slots": 4, "options": {"depth": 3}}
    send("ready", protocol=int(options.get("protocol", 1)), **facts)
    batch = []
    for line in sys.stdin:
        note(order := json.loads(line))
        if order["op"] == "generate":
            batch.append(order["id"])
        if len(batch) == int(options.get("together", 1)):
            answer(batch)
            batch = []
    misbehave("end")
