"""A run file, and its life in a process that may fork or end at any time."""

import atexit
import errno
import json
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from tokentail import _native
from tokentail._call import Call
from tokentail._items import text_reader
from tokentail._measurement import say_once
from tokentail._native import Recording, now_ns

T = TypeVar("T")

_IMPORTED_NS = now_ns()
_lock = threading.RLock()
_recordings: "weakref.WeakSet[Recording]" = weakref.WeakSet()
_default: "Recorder | None" = None


def _close(recording: Recording) -> None:
    if recording.call["close"](recording.pointer) == _native.FILE:
        say_once(f"the run file is incomplete: {_native.error_of(_native.FILE, recording.path)}")


@atexit.register
def _close_all() -> None:
    with _lock:
        for recording in list(_recordings):
            _close(recording)


def _after_fork() -> None:
    global _lock  # noqa: PLW0603
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)


def _with_pid(path: str) -> str:
    stem, suffix = os.path.splitext(path)
    return f"{stem}.{os.getpid()}{suffix}"


class Recorder:
    """Appends each request to `path` as it ends, or with no path keeps them in memory.

    The child of a fork writes a file of its own, with its process id in the name.
    `keep_requests` is how many stay in memory for summary(): 10,000 beside a file, else all.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        overwrite: bool = False,
        keep_requests: int | None = None,
    ) -> None:
        if keep_requests is not None and not 0 < keep_requests < 2**63:
            raise ValueError("keep_requests must be at least 1")
        self._path = None if path is None else os.path.abspath(path)
        self._overwrite, self._keep_requests, self._closed = overwrite, keep_requests or 0, False
        try:
            self._open(self._path)
        except FileExistsError:
            raise FileExistsError(
                errno.EEXIST, "File exists; choose another name, or pass overwrite=True", self._path
            ) from None

    def _open(self, path: str | None) -> None:
        with _lock:
            self._recording = Recording(path, self._overwrite, self._keep_requests, _IMPORTED_NS)
            self._pid = os.getpid()
            _recordings.add(self._recording)
        # Its forked workers leave by os._exit(), which runs these and nothing from atexit.
        if (util := sys.modules.get("multiprocessing.util")) and util.process.parent_process():
            util.Finalize(None, _close_all, exitpriority=-100)

    def _open_or_remember(self, path: str | None) -> None:
        try:
            self._open(path)
        except OSError as error:
            say_once(f"requests are kept in memory only: {error}")
            self._keep_requests = self._keep_requests or 10_000
            self._open(None)

    def _current(self) -> Recording:
        if self._pid != os.getpid() and not self._closed:
            with _lock:
                if self._pid != os.getpid():
                    self._open_or_remember(self._path and _with_pid(self._path))
        return self._recording

    @property
    def path(self) -> Path | None:
        """The file that this process writes."""
        path = self._current().path
        return None if path is None else Path(path)

    def wrap(
        self,
        target: T,
        *,
        model: str | None = None,
        label: str | None = None,
        started_ns: int | None = None,
        text: Callable[[Any], str | None] | None = None,
    ) -> T:
        """Gives back `target`, timed: best the function that makes the request, else what it returned.

        Requests with the same `model` and `label` are summarised together. `started_ns` is now_ns() from
        before the request, for a stream that is already open. `text` reads items of an unknown kind.
        """
        is_function = (
            callable(target) and not hasattr(target, "__enter__") and not hasattr(target, "__aenter__")
        )
        if started_ns is not None and (is_function or not _IMPORTED_NS <= started_ns <= now_ns()):
            raise ValueError(
                "started_ns goes with a stream, and is tokentail.now_ns() from before its request"
            )
        names = [None if name is None else str(name) for name in (model, label)]
        reader = text_reader(text) if text else None
        call = Call(self._current, names[0], names[1], reader, started_ns, started_ns is not None)
        return cast(T, call.around(cast(Callable[..., Any], target)) if is_function else call.follow(target))

    def summary(self) -> dict[str, Any]:
        """What `tokentail show --json` prints, for the ended requests that are in memory."""
        return cast(dict[str, Any], json.loads(self._current().summary_json()))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the requests in memory as a new run file."""
        recording = self._current()
        if status := recording.call["write"](recording.pointer, os.fsencode(path)):
            raise _native.error_of(status, os.fspath(path))

    def close(self) -> None:
        """Ends the file. Open streams count as cancelled, and go on unmeasured. Exit does this too."""
        self._closed = True
        _close(self._recording)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def default_recorder() -> Recorder:
    """That of wrap(). It writes $TOKENTAIL_RUN, or else tokentail-DATE-TIME.PID.jsonl."""
    global _default  # noqa: PLW0603
    with _lock:
        if _default is None:
            named = os.environ.get("TOKENTAIL_RUN")
            _default = Recorder()
            _default._path = path = os.path.abspath(named or time.strftime("tokentail-%Y%m%d-%H%M%S.jsonl"))
            _default._open_or_remember(path if named and not os.path.exists(path) else _with_pid(path))
            if _default.path and str(_default.path) != os.path.abspath(named or ""):
                say_once(f"recording to {_default.path}")
        return _default


def wrap(
    target: T,
    *,
    model: str | None = None,
    label: str | None = None,
    started_ns: int | None = None,
    text: Callable[[Any], str | None] | None = None,
) -> T:
    """Recorder.wrap, on the default recorder."""
    return default_recorder().wrap(target, model=model, label=label, started_ns=started_ns, text=text)
