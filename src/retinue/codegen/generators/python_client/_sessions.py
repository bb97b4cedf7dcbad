"""Sends operations through httpx2."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from functools import cached_property
from inspect import iscoroutinefunction
from typing import (
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    ParamSpec,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
    overload,
)

import httpx2

from ..python_http.runtime.bodies import plain
from ..python_http.runtime.encoding import (
    Scheme,
    Server,
    encode_body,
    encode_credentials,
    encode_target,
    header_value,
)
from ..python_http.runtime.limits import RESPONSE_BYTES, TIMEOUT_SECONDS
from ._operations import Operation
from ._streams import BoundedStream

T = TypeVar("T")
P = ParamSpec("P")
Http = TypeVar("Http", bound=httpx2.Client | httpx2.AsyncClient)
Secrets = TypeVar("Secrets", bound=Mapping[str, object])

Token: TypeAlias = str | Callable[[], str]
"""A token, or a function that is called for each request and so can renew it."""


class Options(TypedDict, total=False):
    """The options that every call takes besides its parameters."""

    timeout: float | httpx2.Timeout | None
    """The timeout in seconds, or None to wait for ever."""
    headers: Mapping[str, str]
    on_response: Callable[[httpx2.Response], object]
    """A function that is called with the response before it is parsed."""


@dataclass(frozen=True)
class Result(Generic[T]):
    """A result, with the response that it came in."""

    data: T
    response: httpx2.Response

    @property
    def status(self) -> int:
        return self.response.status_code

    @property
    def headers(self) -> httpx2.Headers:
        return self.response.headers


@overload
def with_response(  # type: ignore[overload-overlap]
    method: Callable[P, Coroutine[Any, Any, T]],
) -> Callable[P, Coroutine[Any, Any, Result[T]]]: ...
@overload
def with_response(method: Callable[P, T]) -> Callable[P, Result[T]]: ...
def with_response(method: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a client's method to also return the status and headers.

    For example: `with_response(client.pets.get_pet)(3)`.
    """

    def call(*values: Any, **named: Any) -> Result[Any]:
        seen: list[httpx2.Response] = []
        return Result(method(*values, **named, on_response=seen.append), seen[0])

    async def call_async(*values: Any, **named: Any) -> Result[Any]:
        seen: list[httpx2.Response] = []
        return Result(await method(*values, **named, on_response=seen.append), seen[0])

    return call_async if iscoroutinefunction(method) else call


class Access(NamedTuple):
    """Where the API is served, and how callers prove who they are."""

    servers: Sequence[Server]
    variables: Sequence[str] = ()
    schemes: Mapping[str, Scheme] = {}


class _Session(Generic[Http, Secrets]):
    _access: ClassVar[Access]

    def __init__(
        self,
        base_url: str | Server | None = None,
        *,
        credentials: Secrets | None = None,
        variables: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | httpx2.Timeout | None = None,
        max_response_bytes: int = RESPONSE_BYTES,
        http: Http | None = None,
    ) -> None:
        """Create a client.

        `http` is an httpx2 client of your own, which you must close. Its address and timeout apply unless
        they are given here.
        """
        base_url = base_url or (str(http.base_url) if http else None)
        self._server = Server(base_url) if base_url and isinstance(base_url, str) else base_url or None
        self._credentials = _known("credential", credentials or {}, list(self._access.schemes))
        self._values = _known("server variable", variables or {}, self._access.variables)
        self._headers, self._timeout, self._borrowed = headers or {}, timeout, http
        self._most_bytes = max_response_bytes

    def _address(self, operation: Operation) -> str:
        server = self._server or operation.server or next(iter(self._access.servers), Server(""))
        if not (address := server.address(self._values)).lower().startswith(("http://", "https://")):
            raise ValueError(f"{address!r} is no HTTP address. Give the client a `base_url` that is one.")
        return address

    def _request(
        self, http: Http, operation: Operation, values: Sequence[Any], options: Options, more: dict[str, Any]
    ) -> httpx2.Request:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"{operation.method} {operation.path} takes no argument `{min(unknown)}`.")
        url, content, body = self._address(operation), None, more.get("body")
        headers = httpx2.Headers({"Accept": operation.accepted(more.get("accept"))})
        headers.update({name: header_value(name, text) for name, text in self._headers.items()})
        if operation.graphql:
            variables = operation.bodies[0].to_data(body or {}) if operation.bodies else {}
            data = {"query": operation.graphql, "variables": variables}
            content, headers["Content-Type"] = encode_body("json", "application/json", data)
        else:
            given = [(slot, plain(value)) for slot, value in zip(operation.parameters, values, strict=True)]
            secrets = encode_credentials(operation.security, self._access.schemes, self._credentials)
            target, own = encode_target(operation.path, given + secrets)
            url, _, query = url.partition("?")
            url = _with_query(url.rstrip("/") + target, query)
            if "Cookie" in own and "Cookie" in headers:
                own["Cookie"] += f"; {headers['Cookie']}"
            headers.update(own)
            if operation.bodies and (body is not None or operation.body_required):
                kind = operation.body_to_send(body, more.get("content_type"))
                content, content_type = kind.encode(kind.to_data(body), more.get("content_type"))
                headers["Content-Type"] = header_value("Content-Type", content_type)
        headers.update({name: header_value(name, text) for name, text in options.get("headers", {}).items()})
        timeout = options.get("timeout", http.timeout if self._timeout is None else self._timeout)
        request = http.build_request(operation.method, url, content=content, headers=headers, timeout=timeout)
        if http.params:  # httpx2 would replace the query with them
            request.url = httpx2.URL(_with_query(url, str(http.params)))
        return request

    def _result(self, operation: Operation, response: httpx2.Response, options: Options) -> Any:
        if "on_response" in options:
            options["on_response"](response)
        return operation.result(response)


class SyncSession(_Session[httpx2.Client, Secrets]):
    @cached_property
    def _http(self) -> httpx2.Client:
        return self._borrowed or httpx2.Client(timeout=TIMEOUT_SECONDS)

    def _call(self, operation: Operation, values: Sequence[Any], options: Options, **more: Any) -> Any:
        request = self._request(self._http, operation, values, options, more)
        # A redirect could take a credential to another origin.
        with closing(self._http.send(request, stream=True, follow_redirects=False)) as response:
            response.stream = BoundedStream(response, self._most_bytes)
            response.read()
        return self._result(operation, response, options)

    def close(self) -> None:
        if "_http" in vars(self) and not self._borrowed:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncSession(_Session[httpx2.AsyncClient, Secrets]):
    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return self._borrowed or httpx2.AsyncClient(timeout=TIMEOUT_SECONDS)

    async def _call(self, operation: Operation, values: Sequence[Any], options: Options, **more: Any) -> Any:
        request = self._request(self._http, operation, values, options, more)
        async with aclosing(await self._http.send(request, stream=True, follow_redirects=False)) as response:
            response.stream = BoundedStream(response, self._most_bytes)
            await response.aread()
        return self._result(operation, response, options)

    async def aclose(self) -> None:
        if "_http" in vars(self) and not self._borrowed:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


class SyncApi:
    """The operations of one tag."""

    def __init__(self, session: SyncSession[Any]) -> None:
        self._session = session

    def _call(self, *arguments: Any, **more: Any) -> T:  # type: ignore[type-var]
        """Send an operation. The result has the type that the calling method declares."""
        result: T = self._session._call(*arguments, **more)
        return result


class AsyncApi:
    """The operations of one tag."""

    def __init__(self, session: AsyncSession[Any]) -> None:
        self._session = session

    async def _call(self, *arguments: Any, **more: Any) -> T:
        result: T = await self._session._call(*arguments, **more)
        return result


def _known(noun: str, given: Mapping[str, T], names: Sequence[str]) -> Mapping[str, T]:
    for name in given:
        if name not in names:
            raise ValueError(f"There is no {noun} `{name}`. This API has: {', '.join(names) or 'none'}.")
    return given


def _with_query(url: str, query: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url
