"""Responses whose items are handed over as they arrive."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Sequence
from contextlib import aclosing, closing, suppress
from functools import cache
from typing import Any, Generic, NamedTuple, Self, TypeVar, get_args, get_origin

import httpx2
from pydantic import ValidationError

from ..python_http.runtime.bodies import Body, body_for, essence
from ..python_http.runtime.reading import reader as reader_for
from ._calls import Call
from ._errors import InvalidResponseError, ResponseError, message_in, outcome

T_co = TypeVar("T_co", covariant=True)


class StreamError(ResponseError):
    """The server reported an error in the middle of a stream."""

    def __init__(self, message: str, response: httpx2.Response, body: Any) -> None:
        super().__init__(message, response)
        self.body = body
        """The data of the event, as it came."""


class Stream(Generic[T_co]):
    """The items of a response. Leaving a loop over them, or a `with` block, closes the connection."""

    def __init__(self, reader: "Reader") -> None:
        self.response = reader.response
        self._reader, self._items = reader, reader.items()

    def __next__(self) -> T_co:
        self._reader.check_open()
        item: T_co = next(self._items)
        return item

    def __iter__(self) -> Iterator[T_co]:
        self._reader.check_open()
        with closing(self):
            yield from self._items

    def close(self) -> None:
        self._reader.is_closed = True
        with suppress(ValueError):  # another thread is waiting for an item
            self._items.close()
        self.response.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()


class AsyncStream(Generic[T_co]):
    """The items of a response. Leaving a loop over them, or a `with` block, closes the connection."""

    def __init__(self, reader: "Reader") -> None:
        self.response = reader.response
        self._reader, self._chunks = reader, reader.response.aiter_bytes()
        self._arrived: Iterator[T_co] = iter(())

    async def __anext__(self) -> T_co:
        self._reader.check_open()
        try:
            while True:
                for item in self._arrived:
                    return item
                if self._reader.is_done:
                    raise StopAsyncIteration
                self._arrived = self._reader.read(await anext(self._chunks, None))
        except BaseException:
            await self.aclose()
            raise

    async def __aiter__(self) -> AsyncIterator[T_co]:
        self._reader.check_open()
        async with aclosing(self):
            while not self._reader.is_closed:
                try:
                    item = await anext(self)
                except StopAsyncIteration:
                    return
                yield item

    async def aclose(self) -> None:
        self._reader.is_closed = True
        with suppress(RuntimeError):  # another task is waiting for an item
            await self._chunks.aclose()
        await self.response.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


class Switch(NamedTuple):
    """The input that asks for a stream instead of a whole body."""

    keys: Sequence[str]
    value: bool | str
    is_always_sent: bool = False
    """Whether false must be sent too, since the input is required or is true by default."""
    by_dict: bool = False
    """Whether a body that is a dict may ask for the stream, since its type then says so."""

    def apply(self, call: Call, is_dict: bool) -> bool:
        """Make the input agree with the call's type, and return whether that is a stream."""
        is_set = call.get(self.keys) == self.value
        is_typed = is_dict and self.by_dict and call.stream is None
        if is_set and not (call.stream or is_typed):
            raise ValueError(f"`{self.keys[-1]}` asks for a stream. Pass `stream=True` to the call too.")
        if call.stream:
            call.set(self.keys, self.value)
        elif self.value is True and not is_set and (self.is_always_sent or call.stream is False):
            call.set(self.keys, False)
        return bool(call.stream or is_set)


class Streams(NamedTuple):
    """The responses of an operation that are streams."""

    media_types: Sequence[str]
    switch: Switch | None = None
    declares_error: bool = False
    """Whether an item may have `error`, or be an event of that name, without ending the stream."""

    def prepare(self, call: Call, is_dict: bool) -> None:
        if not self.switch:
            return
        wants_stream = self.switch.apply(call, is_dict)
        declared = (body.media_type for bodies in call.operation.successes.values() for body in bodies)
        fitting = [one for one in declared if (one in self.media_types) == wants_stream]
        if call.accept and (call.accept in self.media_types) != wants_stream:
            raise ValueError(f"`accept={call.accept!r}` needs `stream={not wants_stream}`.")
        call.accept = call.accept or next(iter(fitting), None)

    def is_stream(self, call: Call, response: httpx2.Response) -> bool:
        return self._is_streamed(self._bodies(call, response)[1])

    async def result(self, call: Call, response: httpx2.Response) -> Any:
        expected, arrived = self._bodies(call, response)
        transport, is_stream = call.settings.sender.transport, self._is_streamed(arrived)
        try:
            if is_stream != self._is_streamed(expected):
                problem = "a stream, which was not asked for" if is_stream else "a whole body, not a stream"
                raise InvalidResponseError(
                    f"{outcome(call.operation.name, response)} with {problem}.", response
                )
            if not (arrived and is_stream):
                return call.read(response)[1]
            reader = _Items(call, response, arrived, self.declares_error)
        except BaseException:
            await transport.close(response)
            raise
        return AsyncStream(reader) if transport.is_async else Stream(reader)

    def _bodies(self, call: Call, response: httpx2.Response) -> tuple[Body | None, Body | None]:
        """Return the body that the call's type promises, and the one that has arrived."""
        bodies = call.operation.bodies_of(response)
        whole_first = sorted(bodies, key=self._is_streamed) if self.switch else bodies
        expected = body_for(bodies, call.accept or "") if call.accept else None
        expected = expected or next(iter(whole_first), None)
        return expected, body_for(bodies, response.headers.get("content-type", "")) or expected

    def _is_streamed(self, body: Body | None) -> bool:
        return body is not None and body.framing is not None and body.media_type in self.media_types


class Reader(ABC):
    """Turns the chunks of a response into typed items."""

    def __init__(self, call: Call, response: httpx2.Response) -> None:
        self.response, self._operation = response, call.operation
        self.is_done = self.is_closed = False

    def check_open(self) -> None:
        if self.is_closed and not self.is_done:
            raise httpx2.StreamClosed

    def items(self) -> Generator[Any, None, None]:
        try:
            chunks = self.response.iter_bytes()
            while not self.is_done:
                yield from self.read(next(chunks, None))
        finally:
            self.is_closed = True  # so that a stream that has failed does not then seem to end
            self.response.close()

    @abstractmethod
    def read(self, chunk: bytes | None) -> Iterator[Any]:
        """Yield the items that a chunk completes. None stands for the end of the body."""

    def _error(self, data: Any) -> StreamError:
        message = f"The stream of {self._operation.name} failed: {message_in(data) or 'no message'}"
        return StreamError(message, self.response, data)


class _Items(Reader):
    """Reads a body that the document describes as a sequence."""

    def __init__(self, call: Call, response: httpx2.Response, body: Body, declares_error: bool) -> None:
        assert body.framing
        super().__init__(call, response)
        self._body = body
        content_type = response.headers.get("content-type", "")
        try:
            self._decoder = body.framing.decoder(content_type, call.settings.sender.most_bytes)
        except (ValueError, LookupError) as error:
            raise call.operation.invalid(response, error) from error
        self._decoder.parse = body.parse
        self._read_item = _item_reader(body.model, call.is_strict)
        self._kind = getattr(body.framing, "kind", "")
        self._declares_error = declares_error
        self._is_doubtful = essence(content_type) != essence(body.media_type)

    def read(self, chunk: bytes | None) -> Iterator[Any]:
        try:
            for data in self._decoder.finish() if chunk is None else self._decoder.feed(chunk):
                if self._kind == "data" and (self._decoder.event or (type(data) is dict and "error" in data)):
                    self._check_data(data)
                elif self._kind == "events" and data.get("event") == "error":
                    self._check_event(data)
                self._is_doubtful = False
                yield self._read_item(data)
            if chunk is None and self._is_doubtful and self.response.num_bytes_downloaded:
                raise ValueError(f"it is not {self._body.media_type}")
        except (ValueError, LookupError) as error:
            raise self._operation.invalid(self.response, error) from error
        self.is_done = chunk is None or self._decoder.is_done

    def _check_data(self, data: Any) -> None:
        """Raise the error that an event's data stands for, if any."""
        has_error = type(data) is dict and data.get("error") and not self._declares_error
        if has_error or (self._decoder.event == "error" and not self._fits(data)):
            raise self._error(data)

    def _check_event(self, event: dict[str, Any]) -> None:
        """Raise an event named `error`, unless it is an item like any other, as in a stream of logs."""
        data = event["data"]
        with suppress(ValueError):
            data = self._body.parse(data) if isinstance(data, str) else data
        has_error = type(data) is dict and data.get("error") and not self._declares_error
        if has_error or not self._fits(event):
            raise self._error(data)

    def _fits(self, data: Any) -> bool:
        try:
            _item_reader(self._body.model, True)(data)
        except ValidationError:
            return False
        return True


@cache
def _item_reader(model: Callable[[], Any], strict: bool) -> Callable[[Any], Any]:
    """Return the reader of one item of the list that `model` returns."""
    if get_origin(model()) is list:
        return reader_for(get_args(model())[0], strict=strict)
    read_list = reader_for(model(), strict=strict)
    return lambda data: read_list([data])[0]
