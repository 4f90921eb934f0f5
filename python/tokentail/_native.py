"""include/tokentail.h, through ctypes."""

import ctypes
import os
import sys
import time
from ctypes import POINTER, Structure, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

OK, INVALID, ENDED, FORKED, FILE = range(5)
TEXT, REASONING, TOOL = range(3)
DONE, FAILED, CANCELLED = range(3)

# The library's clock, which on macOS is not that of time.monotonic_ns().
now_ns = partial(time.clock_gettime_ns, time.CLOCK_MONOTONIC)


def _members(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Options(Structure):
    _fields_ = (("size", c_size_t), *_members(c_int64, "overwrite keep_requests origin_ns"))


class Request(Structure):
    _fields_ = (("slot", c_void_p), ("serial", c_uint64))


class Start(Structure):
    _fields_ = (
        ("size", c_size_t),
        *_members(c_char_p, "model label"),
        *_members(c_int64, "at_ns already_sent"),
    )


class Chunk(Structure):
    _fields_ = (
        ("size", c_size_t),
        *_members(c_int64, "kind at_ns tokens"),
        ("text", c_char_p),
        ("bytes", c_size_t),
        ("late_ns", c_int64),
    )


class Result(Structure):
    _fields_ = (
        ("size", c_size_t),
        *_members(c_int64, "outcome prompt_tokens cached_tokens output_tokens reasoning_tokens"),
        *_members(c_char_p, "finish served_model"),
        ("http_status", c_int64),
        *_members(c_char_p, "error_kind error_name"),
    )


SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "explain": (c_char_p, [c_int]),
    "open": (c_int, [c_char_p, POINTER(Options), POINTER(c_void_p)]),
    "write": (c_int, [c_void_p, c_char_p]),
    "close": (c_int, [c_void_p]),
    "free": (None, [c_void_p]),
    "begin": (c_int, [c_void_p, POINTER(Start), POINTER(Request)]),
    "mark": (c_int, [Request, POINTER(Chunk)]),
    "end": (c_int, [Request, POINTER(Result)]),
    "summary_json": (c_int, [c_void_p, POINTER(c_void_p)]),
    "free_json": (None, [c_void_p]),
}


@cache
def functions() -> dict[str, Any]:
    name = "libtokentail.dylib" if sys.platform == "darwin" else "libtokentail.so"
    path = os.environ.get("TOKENTAIL_LIBRARY") or str(Path(__file__).parent / "lib" / name)
    try:
        # A mark keeps the GIL: getting it back could take a busy process 5 ms.
        library, holding_gil = ctypes.CDLL(path, use_errno=True), ctypes.PyDLL(path)
    except OSError as error:
        raise ImportError(
            f"{error}; install tokentail with pip, or set TOKENTAIL_LIBRARY to a built {name}"
        ) from None
    found = {}
    for short, (result, arguments) in SIGNATURES.items():
        found[short] = (holding_gil if short == "mark" else library)[f"tokentail_{short}"]
        found[short].restype, found[short].argtypes = result, arguments
    return found


def encode(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="replace")


def error_of(status: int, path: str | None) -> Exception:
    if status == FILE:
        number = ctypes.get_errno()
        return OSError(number, os.strerror(number), path)
    return RuntimeError(functions()["explain"](status).decode())


class Recording:
    """Owns a tokentail_recording. Each open request refers to it, so it is never freed under one."""

    def __init__(self, path: str | None, overwrite: bool, keep_requests: int, origin_ns: int) -> None:
        self.path = path
        self.pointer = c_void_p()
        self.call = functions()
        options = Options(ctypes.sizeof(Options), overwrite, keep_requests, origin_ns)
        if status := self.call["open"](None if path is None else os.fsencode(path), options, self.pointer):
            raise error_of(status, path)

    def summary_json(self) -> bytes:
        text = c_void_p()
        if status := self.call["summary_json"](self.pointer, text):
            raise error_of(status, None)
        try:
            return ctypes.string_at(text)
        finally:
            self.call["free_json"](text)

    def __del__(self) -> None:
        if self.pointer:
            self.call["free"](self.pointer)
