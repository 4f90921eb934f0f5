"""Stand-ins for streams and their context managers, which pass everything on."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from tokentail._measurement import Measurement
from tokentail._native import DONE, now_ns

# The SDKs' helpers that read the rest of a stream themselves, out of our sight.
DRAINING = {"until_done", "get_final_message", "get_final_text", "get_final_completion", "get_final_response"}


def _is_text_delta(event: Any) -> bool:
    return bool(event.type == "content_block_delta" and event.delta.type == "text_delta")


class Proxy:
    __slots__ = ("__weakref__", "__wrapped__")
    __wrapped__: Any

    def __init__(self, wrapped: Any, **own: Any) -> None:
        for name, value in {"__wrapped__": wrapped, **own}.items():
            object.__setattr__(self, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __dir__(self) -> list[str]:
        return dir(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


class StreamProxy(Proxy):
    __slots__ = ("_tokentail", "_tokentail_items")
    _tokentail: Measurement
    _tokentail_items: Any


def finish(stream: object, reason: str = "stop") -> None:
    """Counts a wrapped stream as whole though you stop reading it, as at an end token of your own."""
    if not isinstance(stream, StreamProxy):
        raise TypeError("finish() takes a stream that came from wrap()")
    stream._tokentail.answer.finish = reason
    stream._tokentail.end(DONE)


class Stream(StreamProxy):
    __slots__ = ()

    def __init__(self, stream: Any, measurement: Measurement) -> None:
        items = stream if hasattr(stream, "__next__") else iter(stream)
        super().__init__(stream, _tokentail=measurement, _tokentail_items=items)

    def _tokentail_step(self, step: Callable[..., Any], *arguments: Any) -> Any:
        asked_ns = now_ns()
        try:
            item = step(*arguments)
        except BaseException as error:
            # What the consumer threw in is no failure of the model's.
            if any(error is thrown or type(error) is thrown for thrown in arguments):
                self._tokentail.abandoned()
            self._tokentail.raised(error)
            raise
        self._tokentail.item(item, asked_ns, now_ns())
        return item

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Any:
        return self._tokentail_step(self._tokentail_items.__next__)

    def __enter__(self) -> Any:
        entered = self.__wrapped__.__enter__()
        return self if entered is self.__wrapped__ else entered

    def __exit__(self, *exception: Any) -> Any:
        self._tokentail.abandoned()
        return self.__wrapped__.__exit__(*exception)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name == "text_stream":
            return _texts(self)
        if name in ("send", "throw"):
            return lambda *arguments: self._tokentail_step(found, *arguments)
        if name != "close" and name not in DRAINING:
            return found

        def call(*arguments: Any, **options: Any) -> Any:
            if name in DRAINING:
                for _ in self:
                    pass
            self._tokentail.abandoned()
            result = found(*arguments, **options)
            return self if result is self.__wrapped__ else result

        return call


def _texts(events: Stream) -> Iterator[str]:
    """Anthropic's own text_stream would hide the reasoning and the usage from us."""
    for event in events:
        if _is_text_delta(event):
            yield event.delta.text


class AsyncStream(StreamProxy):
    __slots__ = ()

    def __init__(self, stream: Any, measurement: Measurement) -> None:
        items = stream if hasattr(stream, "__anext__") else aiter(stream)
        super().__init__(stream, _tokentail=measurement, _tokentail_items=items)

    async def _tokentail_step(self, step: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
        asked_ns = now_ns()
        try:
            item = await step(*arguments)
        except BaseException as error:
            if any(error is thrown or type(error) is thrown for thrown in arguments):
                self._tokentail.abandoned()
            self._tokentail.raised(error)
            raise
        self._tokentail.item(item, asked_ns, now_ns())
        return item

    def __aiter__(self) -> "AsyncStream":
        return self

    def __anext__(self) -> Awaitable[Any]:
        return self._tokentail_step(self._tokentail_items.__anext__)

    async def __aenter__(self) -> Any:
        entered = await self.__wrapped__.__aenter__()
        return self if entered is self.__wrapped__ else entered

    async def __aexit__(self, *exception: Any) -> Any:
        self._tokentail.abandoned()
        return await self.__wrapped__.__aexit__(*exception)

    def __getattr__(self, name: str) -> Any:
        found = super().__getattr__(name)
        if name == "text_stream":
            return _async_texts(self)
        if name in ("asend", "athrow"):
            return lambda *arguments: self._tokentail_step(found, *arguments)
        if name in ("close", "aclose"):

            def close(*arguments: Any, **options: Any) -> Any:
                self._tokentail.abandoned()
                return found(*arguments, **options)

            return close
        if name not in DRAINING:
            return found

        async def drain(*arguments: Any, **options: Any) -> Any:
            async for _ in self:
                pass
            result = await found(*arguments, **options)
            return self if result is self.__wrapped__ else result

        return drain


async def _async_texts(events: AsyncStream) -> AsyncIterator[str]:
    async for event in events:
        if _is_text_delta(event):
            yield event.delta.text
