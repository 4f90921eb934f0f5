"""One request, from the items of its stream to its line in the run file. Nothing here raises."""

import ctypes
import logging
from dataclasses import dataclass
from typing import Any

from tokentail import _native
from tokentail._items import Answer, Reader, fields, reader_for
from tokentail._native import CANCELLED, DONE, FAILED, REASONING, TEXT, TOOL, Recording, encode, now_ns

NOTABLE_HOLD_NS = 250_000
NOTABLE_BACKLOG_NS = 1_000_000
NOTABLE_SHARE = 0.05
# An SDK hands over an item that had already arrived within this time.
REAL_WAIT_NS = 2_000_000
# One long wait may be no more than the scheduler's doing.
WAITS_TO_CATCH_UP = 3
MAX_CHUNK_TOKENS = 65_535

_said: set[str] = set()


def say_once(message: str) -> None:
    """By logging, since a warning can be set to raise."""
    if message not in _said:
        _said.add(message)
        logging.getLogger("tokentail").warning("tokentail: %s", message)


@dataclass
class Lateness:
    """Tells by how much the consumer may have delayed a stamp: we see an item only when it asks for one."""

    held_ns: int = 0  # by the consumer, since the last chunk
    waited_ns: int = 0  # for the stream, since the last chunk
    backlog_ns: int = 0  # held since we were last level with the stream
    real_waits: int = 0  # since the backlog last grew

    def take(self, stands_still: bool) -> int:
        held, waited = self.held_ns if self.held_ns > NOTABLE_HOLD_NS else 0, self.waited_ns
        self.held_ns = self.waited_ns = 0
        if waited > REAL_WAIT_NS and waited > NOTABLE_SHARE * held:
            self.real_waits += 1
            if self.real_waits >= WAITS_TO_CATCH_UP:
                self.backlog_ns = 0
        else:
            if held:
                self.backlog_ns, self.real_waits = self.backlog_ns + held, 0
            if self.backlog_ns > NOTABLE_BACKLOG_NS:
                return self.backlog_ns
        return held if stands_still and held > NOTABLE_SHARE * waited else 0


def _http_status(error: BaseException) -> int:
    response = getattr(error, "response", None)
    botocores = (
        fields(response.get("ResponseMetadata")).get("HTTPStatusCode") if isinstance(response, dict) else None
    )
    for status in (getattr(error, "status_code", None), getattr(error, "code", None), botocores):
        if isinstance(status, int) and 300 <= status <= 599:
            return status
    return 0


def _error_kind(error: BaseException, has_begun: bool) -> str:
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if "Timeout" in names:
        return "timeout"
    if any(sign in names for sign in ("Connect", "ProtocolError", "ReadError")):
        return "connection-cut" if has_begun else "unreachable"
    return "in-stream" if has_begun else "other"


class Measurement:
    def __init__(self, recording: Recording, start: _native.Start, reader: Reader | None) -> None:
        self.is_open = False
        self.recording = recording
        self.reader = reader
        self.answer = Answer()
        self.lateness = Lateness()
        self.unreadable: str | None = None
        self.has_items = False
        self.starts_when_asked = False
        self.request = _native.Request()
        self.chunk = _native.Chunk(ctypes.sizeof(_native.Chunk))
        self.mark = recording.call["mark"]
        self.is_open = self.check(recording.call["begin"](recording.pointer, start, self.request))
        self.left_ns = now_ns()

    def check(self, status: int) -> bool:
        if status not in (_native.OK, _native.ENDED, _native.FORKED):
            say_once(f"a request was not recorded: {_native.error_of(status, self.recording.path)}")
        return status == _native.OK

    def item(self, item: Any, asked_ns: int, at_ns: int) -> None:
        if not self.is_open or self.unreadable:
            return
        self.lateness.held_ns += asked_ns - self.left_ns
        self.lateness.waited_ns += at_ns - asked_ns
        self.left_ns, self.has_items = at_ns, True
        try:
            reader = self.reader = self.reader or reader_for(item)
            if reader:
                reader.read(item, self.answer)
                self.mark_output(reader, at_ns)
                return
        except Exception:  # the stream matters more than its measurement
            pass
        self.unreadable = f"cannot read items of type {type(item).__name__}; give wrap() a text= function"
        say_once(self.unreadable)

    def mark_output(self, reader: Reader, at_ns: int) -> None:
        answer, chunk = self.answer, self.chunk
        other = answer.tool or answer.reasoning
        answer.showed_reasoning |= bool(answer.reasoning)
        if other and not answer.text.strip():
            chunk.kind, text = TOOL if answer.tool else REASONING, other + answer.text
        else:
            chunk.kind, text = TEXT, answer.text
        if not (text if reader.has_text else answer.tokens):
            return
        data = text.encode(errors="replace")
        chunk.text, chunk.bytes = data or None, len(data)
        chunk.at_ns, chunk.tokens = at_ns, answer.tokens if answer.tokens <= MAX_CHUNK_TOKENS else 0
        chunk.late_ns = self.lateness.take(self.starts_when_asked or not reader.is_remote)
        answer.text = answer.reasoning = answer.tool = ""
        answer.tokens, self.starts_when_asked = 0, False
        self.mark(self.request, chunk)

    def exhausted(self) -> None:
        if self.reader and self.reader.says_when_finished and not self.answer.finished:
            self.end(FAILED, "unfinished", "the stream ended before the server said that it had finished")
        else:
            self.end(DONE)

    def abandoned(self) -> None:
        self.end(DONE if self.answer.finished else CANCELLED)

    def raised(self, error: BaseException) -> None:
        if isinstance(error, StopIteration | StopAsyncIteration):
            self.exhausted()
        elif not isinstance(error, Exception):
            self.abandoned()
        else:
            # Only its type is stored: a message may quote a key or the prompt.
            try:
                status = 0 if self.has_items else _http_status(error)
            except Exception:
                status = 0
            self.end(
                FAILED, None if status else _error_kind(error, self.has_items), type(error).__name__, status
            )

    def end(self, outcome: int, kind: str | None = None, name: str | None = None, status: int = 0) -> None:
        if not self.is_open:
            return
        self.is_open, answer = False, self.answer
        if self.unreadable:
            outcome, kind, name = FAILED, "other", self.unreadable
        elif answer.failed:
            outcome, kind, name = FAILED, "in-stream", "the server reported an error"
        result = _native.Result(
            size=ctypes.sizeof(_native.Result),
            outcome=outcome,
            prompt_tokens=answer.prompt_tokens,
            cached_tokens=answer.cached_tokens,
            output_tokens=answer.output_tokens if answer.counts_what_was_streamed() else 0,
            reasoning_tokens=0 if answer.several_choices else answer.reasoning_tokens,
            finish=encode(answer.finish),
            served_model=encode(answer.served_model),
            http_status=status,
            error_kind=encode(kind),
            error_name=encode(name),
        )
        self.check(self.recording.call["end"](self.request, result))

    def __del__(self) -> None:
        # As the interpreter ends, this module's names may be gone; the recording was closed before that.
        try:
            self.abandoned()
        except Exception:
            return
