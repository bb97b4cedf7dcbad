"""Wrappers that make any method of a client give its response, or save it to a file."""

import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    aclosing,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import IO, Any, Generic, ParamSpec, TypeAlias, TypeVar, overload

from httpx2 import Headers, Response

T = TypeVar("T")
P = ParamSpec("P")
_Async: TypeAlias = Coroutine[Any, Any, T]
Destination: TypeAlias = str | os.PathLike[str] | IO[bytes]


@dataclass(frozen=True)
class Result(Generic[T]):
    """A result, with the response that it came in."""

    data: T
    response: Response

    @property
    def status(self) -> int:
        return self.response.status_code

    @property
    def headers(self) -> Headers:
        return self.response.headers


@overload
def with_response(method: Callable[P, _Async[T]]) -> Callable[P, _Async[Result[T]]]: ...  # type: ignore[overload-overlap]
@overload
def with_response(method: Callable[P, T]) -> Callable[P, Result[T]]: ...
def with_response(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a client's method to also return the status and headers.

    For example: `with_response(client.pets.get_pet)(3)`.
    """
    return _wrapped(method, Result)


@overload
def raw_response(method: Callable[P, _Async[Any]]) -> Callable[P, _Async[Response]]: ...  # type: ignore[overload-overlap]
@overload
def raw_response(method: Callable[P, object]) -> Callable[P, Response]: ...
def raw_response(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a client's method to return the response, which is read but not parsed.

    For example: `raw_response(client.pets.get_pet)(3).content`.
    """
    return _wrapped(method, lambda _, response: response, _raw="read")


@overload
def open_response(  # type: ignore[overload-overlap]
    method: Callable[P, _Async[Any]],
) -> Callable[P, AbstractAsyncContextManager[Response]]: ...
@overload
def open_response(method: Callable[P, object]) -> Callable[P, AbstractContextManager[Response]]: ...
def open_response(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a client's method to give the response before its body is read.

    For example: `with open_response(client.pets.get_photo)(3) as response: ...`.
    """
    send = _wrapped(method, lambda _, response: response, _raw="unread")

    @contextmanager
    def opened(*values: Any, **named: Any) -> Iterator[Response]:
        with closing(send(*values, **named)) as response:
            yield response

    @asynccontextmanager
    async def opened_async(*values: Any, **named: Any) -> AsyncIterator[Response]:
        async with aclosing(await send(*values, **named)) as response:
            yield response

    return opened_async if iscoroutinefunction(method) else opened


@overload
def download(method: Callable[P, _Async[Any]], to: Destination) -> Callable[P, _Async[Response]]: ...  # type: ignore[overload-overlap]
@overload
def download(method: Callable[P, object], to: Destination) -> Callable[P, Response]: ...
def download(method: Callable[..., Any], to: Destination) -> Callable[..., Any]:
    """Wrap a client's method to write the response's body to a path or an open file, as it arrives.

    A path is replaced only once the body is complete.
    For example: `download(client.pets.get_photo, "a.jpg")(3)`.
    """
    opened: Callable[..., Any] = open_response(method)

    def save(*values: Any, **named: Any) -> Any:
        with _writing(to) as file, opened(*values, **named) as response:
            file.writelines(response.iter_bytes())
        return response

    async def save_async(*values: Any, **named: Any) -> Any:
        from anyio.to_thread import run_sync

        with _writing(to) as file:
            async with opened(*values, **named) as response:
                async for chunk in response.aiter_bytes():
                    await run_sync(file.writelines, [chunk])
        return response

    return save_async if iscoroutinefunction(method) else save


def _wrapped(
    method: Callable[..., Any], combine: Callable[[Any, Response], Any], **options: str
) -> Callable[..., Any]:
    """Return a function that calls `method`, and combines its result with its response."""

    def watched(named: dict[str, Any], seen: list[Response]) -> dict[str, Any]:
        def on_response(response: Response) -> None:
            seen.append(response)
            if "on_response" in named:
                named["on_response"](response)

        return {**named, **options, "on_response": on_response}

    def call(*values: Any, **named: Any) -> Any:
        seen: list[Response] = []
        result = method(*values, **watched(named, seen))
        if not seen:
            raise TypeError("An iterator over pages has no single response. Pass it `on_response`.")
        return combine(result, seen[0])

    async def call_async(*values: Any, **named: Any) -> Any:
        seen: list[Response] = []
        return combine(await method(*values, **watched(named, seen)), seen[0])

    return call_async if iscoroutinefunction(method) else call


@contextmanager
def _writing(to: Destination) -> Iterator[IO[bytes]]:
    """Open a destination. A path is written beside its place, and moved there unless an error is raised."""
    if not isinstance(to, str | os.PathLike):
        yield to
    elif os.path.exists(to) and not os.path.isfile(to):  # a pipe or a device must not be replaced
        with open(to, "wb") as file:
            yield file
    else:
        path = os.path.realpath(to)
        partial = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.part")
        try:
            with open(partial, "xb") as file:
                with suppress(FileNotFoundError):
                    os.chmod(partial, os.stat(path).st_mode & 0o777)
                yield file
            os.replace(partial, path)
        finally:
            with suppress(FileNotFoundError):
                os.remove(partial)
