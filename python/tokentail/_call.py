"""Follows a call to the stream that it leads to, and decides when the request began."""

import ctypes
import dis
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from tokentail._items import Reader
from tokentail._measurement import Measurement, say_once
from tokentail._native import Recording, Start, encode, now_ns
from tokentail._proxies import AsyncStream, Proxy, Stream, StreamProxy

# A generator from one of these reads a reply that was asked for before it was made.
READERS_OF_OPEN_REPLIES = ("anthropic", "openai", "botocore", "httpx", "requests", "urllib3", "tokentail")


def _is_unstarted(stream: Any) -> bool:
    if type(stream) is GeneratorType:
        frame = stream.gi_frame
    elif type(stream) is AsyncGeneratorType:
        frame = stream.ag_frame
    else:
        return False
    if frame is None or str(frame.f_globals.get("__name__")).startswith(READERS_OF_OPEN_REPLIES):
        return False
    if type(stream) is GeneratorType:
        return inspect.getgeneratorstate(stream) == inspect.GEN_CREATED
    if hasattr(stream, "ag_suspended"):  # from Python 3.12
        return not stream.ag_suspended
    return frame.f_lasti < 0 or dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RETURN_GENERATOR"


def _proxy_for(value: Any) -> type[Stream] | type[AsyncStream] | None:
    if hasattr(value, "__aiter__") and (hasattr(value, "__anext__") or not hasattr(value, "__next__")):
        return AsyncStream
    # A whole answer is iterable too: a string, a dict or a pydantic model.
    is_whole = isinstance(value, Sized) or hasattr(type(value), "__fields_set__")
    return Stream if hasattr(value, "__next__") or (hasattr(value, "__iter__") and not is_whole) else None


@dataclass(frozen=True)
class Call:
    recording: Callable[[], Recording]
    model: str | None
    label: str | None
    reader: Reader | None
    started_ns: int | None  # None where the call was made out of our sight
    is_start_fixed: bool = False  # no later step sends the request
    spent_ns: int = 0  # on earlier steps; the time between steps is the caller's own

    def measure(self, already_sent: bool = False) -> Measurement:
        start = Start(
            ctypes.sizeof(Start), encode(self.model), encode(self.label), self.started_ns or 0, already_sent
        )
        return Measurement(self.recording(), start, self.reader)

    @contextmanager
    def sending(self) -> Iterator["Call"]:
        """Around the step that sends the request: a call, an await, or the entry to a `with`."""
        self.recording()  # a new file is no part of the request's time
        call = self if self.is_start_fixed else replace(self, started_ns=now_ns() - self.spent_ns)
        try:
            yield call
        except BaseException as error:
            call.measure().raised(error)
            raise

    def follow(self, value: Any) -> Any:
        if issubclass(type(value), Proxy):
            return value
        if isinstance(value, dict) and "ResponseMetadata" in value and "stream" in value:  # boto3
            return {**value, "stream": self.follow(value["stream"])}
        if proxy := _proxy_for(value):
            return self.follow_stream(value, proxy)
        later = replace(self, spent_ns=now_ns() - self.started_ns) if self.started_ns else self
        if inspect.isawaitable(value):
            return later.follow_awaitable(value)
        if hasattr(value, "__aenter__"):
            return AsyncManager(value, _tokentail_call=later, _tokentail_entered=[])
        if hasattr(value, "__enter__"):
            return Manager(value, _tokentail_call=later, _tokentail_entered=[])
        say_once(f"a {type(value).__name__} is no stream, so it was not recorded; is stream=True missing?")
        return value

    def follow_stream(self, stream: Any, proxy: type[Stream] | type[AsyncStream]) -> Any:
        is_unstarted = _is_unstarted(stream)
        already_sent = self.started_ns is None and not is_unstarted
        if already_sent:
            say_once(
                "this stream was open before wrap() saw it, so its time to first token is too short; "
                "wrap the call instead: wrap(function)(arguments)"
            )
        measurement = self.measure(already_sent)
        measurement.starts_when_asked = is_unstarted
        return proxy(stream, measurement)

    async def follow_awaitable(self, awaitable: Any) -> Any:
        # A task or a future has been running since it was made.
        if not inspect.iscoroutine(awaitable) and self.started_ns is None:
            return self.follow(await awaitable)
        with replace(
            self, is_start_fixed=self.is_start_fixed or not inspect.iscoroutine(awaitable)
        ).sending() as call:
            value = await awaitable
        return call.follow(value)

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def named_by(options: Mapping[str, Any]) -> Call:
            model = options.get("model") or options.get("modelId")
            return replace(self, model=model) if self.model is None and isinstance(model, str) else self

        @functools.wraps(function)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            with named_by(options).sending() as call:
                value = function(*arguments, **options)
            return call.follow(value)

        @functools.wraps(function)
        async def async_wrapper(*arguments: Any, **options: Any) -> Any:
            with named_by(options).sending() as call:
                value = await function(*arguments, **options)
            return call.follow(value)

        return async_wrapper if inspect.iscoroutinefunction(function) else wrapper


class ManagerProxy(Proxy):
    """For a context manager that sends its request on entry, and gives the stream."""

    __slots__ = ("_tokentail_call", "_tokentail_entered")
    _tokentail_call: Call
    _tokentail_entered: list[Any]

    def _tokentail_enter(self, stream: Any) -> Any:
        self._tokentail_entered.append(stream)
        return stream

    def _tokentail_leave(self) -> None:
        if self._tokentail_entered and isinstance(stream := self._tokentail_entered.pop(), StreamProxy):
            stream._tokentail.abandoned()


class Manager(ManagerProxy):
    __slots__ = ()

    def __enter__(self) -> Any:
        with self._tokentail_call.sending() as call:
            value = self.__wrapped__.__enter__()
        return self._tokentail_enter(call.follow(value))

    def __exit__(self, *exception: Any) -> Any:
        self._tokentail_leave()
        return self.__wrapped__.__exit__(*exception)


class AsyncManager(ManagerProxy):
    __slots__ = ()

    async def __aenter__(self) -> Any:
        with self._tokentail_call.sending() as call:
            value = await self.__wrapped__.__aenter__()
        return self._tokentail_enter(call.follow(value))

    async def __aexit__(self, *exception: Any) -> Any:
        self._tokentail_leave()
        return await self.__wrapped__.__aexit__(*exception)
