"""The driver protocol, for runtimes that Python reaches. Subclass Runtime, and hand the class to serve()."""

import abc
import contextlib
import importlib
import json
import os
import queue
import shlex
import sys
import threading
import time
import traceback
from collections.abc import Generator, Sequence
from types import ModuleType
from typing import Any, TypeVar

PROTOCOL = 1
Json = dict[str, Any]
# One item for each token, as soon as it is known: its text, which may be empty.
Tokens = Generator[str, None, None]
Default = TypeVar("Default", int, None)


class DriverError(Exception):
    """A failure that its words explain, with no traceback."""

    def __init__(self, message: str, next_step: str = "") -> None:
        super().__init__(message)
        self.next_step = next_step


class UsageError(DriverError):
    """A fault in what the user asked for, or has installed."""


def now_us() -> int:
    """Not time.monotonic(), which on macOS is another clock."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 1000


def require(module: str, packages: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        line = f"{shlex.quote(sys.executable)} -m pip install {packages}"
        raise UsageError(f"cannot import {module}: {error}", f"{line} (or name another --python)") from error


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, token in enumerate(first[: len(second)]) if token != second[index])
    return next(differences, min(len(first), len(second)))


class Options:
    """The user's options, and what each came to with its default."""

    def __init__(self, given: dict[str, str], known: Sequence[str]) -> None:
        self.given = given
        self.settled: Json = {}
        for name in given:
            if name not in known:
                raise UsageError(f"there is no option '{name}'", f"this driver takes {', '.join(known)}")

    def count(self, name: str, default: Default, least: int = 1) -> "int | Default":
        text = self.given.get(name)
        digits = (text or "").replace(",", "").replace("_", "")
        if text is not None and not (digits.isdecimal() and len(digits) < 10 and int(digits) >= least):
            raise UsageError(f"{name} cannot be '{text}'", f"give a whole number from {least}")
        value = default if text is None else int(digits)
        self.settled[name] = value
        return value

    def choice(self, name: str, default: str, choices: Sequence[str]) -> str:
        value = self.given.get(name, default).lower()
        if value not in choices:
            raise UsageError(f"{name} cannot be '{value}'", f"give one of {', '.join(choices)}")
        self.settled[name] = value
        return value


class Request:
    def __init__(self, fields: Json) -> None:
        fields = dict(fields)
        self.messages: list[Json] = fields.pop("messages")
        self.max_tokens = int(fields.pop("max_tokens", sys.maxsize))
        self.temperature = float(fields.pop("temperature", 0))
        self.ignore_eos = bool(fields.pop("ignore_eos", False))
        self.cache_prompt = bool(fields.pop("cache_prompt", True))
        self.seed: int | None = fields.pop("seed", None)
        self.sampling = {name: fields.pop(name) for name in ("top_k", "top_p", "min_p") if name in fields}
        stop = fields.pop("stop", [])
        self.stops = [text for text in ([stop] if isinstance(stop, str) else stop) if text]
        if fields:
            raise UsageError(f"this driver knows no request field '{next(iter(fields))}'")
        for message in self.messages:
            if isinstance(parts := message.get("content"), list):
                if not all("text" in part for part in parts):
                    raise UsageError("this driver takes only text")
                message["content"] = "".join(part["text"] for part in parts)


class Runtime(abc.ABC):
    name: str
    option_names: Sequence[str]

    @abc.abstractmethod
    def __init__(self, options: Options) -> None:
        """Checks the options and imports the runtime, which is no part of the load time."""

    @abc.abstractmethod
    def load(self, model: str) -> Json:
        """Returns further fields of the ready line."""

    @abc.abstractmethod
    def generate(self, request: Request, facts: Json) -> Tokens:
        """Keeps `facts`, the further fields of the done line, up to date. It may be closed at any token."""


def split_at_stop(text: str, stops: Sequence[str]) -> tuple[str, str, bool]:
    """What can be shown, what may yet become a stop sequence, and whether one is whole."""
    found = [index for stop in stops if (index := text.find(stop)) >= 0]
    if found:
        return text[: min(found)], "", True
    starts = (index for index in range(len(text)) if any(stop.startswith(text[index:]) for stop in stops))
    cut = next(starts, len(text)) if stops else len(text)
    return text[:cut], text[cut:], False


class Channel:
    def __init__(self) -> None:
        # Whatever the runtime prints goes to standard error, and so stays out of the protocol.
        self.output = os.fdopen(os.dup(1), "w", encoding="ascii")
        os.dup2(2, 1)
        self.orders: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self.wanted: set[int] = set()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        # Not sys.stdin, whose lock a waiting thread would hold against the interpreter's exit.
        for line in os.fdopen(os.dup(0), encoding="utf-8", errors="replace"):
            order = json.loads(line)
            if order["op"] == "cancel":
                self.wanted.discard(order["id"])
            elif order["op"] == "generate":
                self.wanted.add(order["id"])
                self.orders.put(order)
            elif order["op"] == "load":
                self.orders.put(order)
        os._exit(0)

    def send(self, event: str, **fields: object) -> None:
        self.output.write(json.dumps({"event": event, **fields}) + "\n")
        self.output.flush()


def answer(runtime: Runtime, channel: Channel, number: int, request: Request) -> None:
    started_us = now_us()
    channel.send("start", id=number, at_us=started_us)
    facts: Json = {"finish": "length"}
    count, held, at_us, stopped = 0, "", started_us, False
    with contextlib.closing(runtime.generate(request, facts)) as tokens:
        for text in tokens:
            at_us = now_us()
            count += 1
            facts.setdefault("prefill_us", at_us - started_us)
            shown, held, stopped = split_at_stop(held + text, request.stops)
            if not stopped and (count >= request.max_tokens or facts["finish"] == "stop"):
                shown, held = shown + held, ""
            channel.send("token", id=number, at_us=at_us, tokens=count, text=shown)
            if number not in channel.wanted:
                return
            if stopped:
                facts["finish"] = "stop"
                break
    if held:
        channel.send("token", id=number, at_us=at_us, tokens=count, text=held)
    channel.send("done", id=number, at_us=now_us(), tokens=count, **facts)


def describe(error: Exception) -> str:
    if isinstance(error, DriverError):
        return str(error)
    traceback.print_exc()
    return f"{type(error).__name__}: {error}"


def serve(kind: type[Runtime]) -> None:
    channel = Channel()
    order = channel.orders.get()
    try:
        options = Options(order["options"], kind.option_names)
        runtime = kind(options)
        began_us = now_us()
        facts = runtime.load(order["model"])
        facts |= {"load_us": now_us() - began_us, "options": options.settled}
    except Exception as error:
        next_step = error.next_step if isinstance(error, DriverError) else ""
        channel.send(
            "failed", message=describe(error), next_step=next_step, usage=isinstance(error, UsageError)
        )
        os._exit(1)  # the destructors of a half-made model would bury the cause under errors of their own
    channel.send("ready", protocol=PROTOCOL, name=kind.name, slots=1, **facts)
    while True:
        order = channel.orders.get()
        try:
            if order["id"] in channel.wanted:
                answer(runtime, channel, order["id"], Request(order["request"]))
        except Exception as error:
            channel.send("error", id=order["id"], at_us=now_us(), message=describe(error))
        channel.wanted.discard(order["id"])
