"""One call of an operation, from the caller's arguments to its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import httpx2

from ..python_http.runtime.bodies import Body
from ..python_http.runtime.encoding import Server, encode_body, encode_target, header_value
from ..python_http.runtime.values import plain
from ._operations import Operation
from ._sending import Message, Sender


class BasicOptions(TypedDict, total=False):
    """The options of an operation that has a parameter with the name of one of the other `Options`."""

    timeout: float | httpx2.Timeout | None
    """How many seconds the server may stay silent, or None to wait for ever."""
    headers: Mapping[str, str]
    on_response: Callable[[httpx2.Response], object]
    """A function that is called with the final response before it is parsed."""


class Options(BasicOptions, total=False):
    """The options that every call takes besides its parameters."""

    max_retries: int
    strict: bool
    """Whether a response that does not fit its schema is refused."""
    follow_redirects: bool


class Settings(NamedTuple):
    """What a client's calls have in common."""

    sender: Sender
    server: Server | None
    default_server: Server
    variables: Mapping[str, str]
    user_agent: str
    headers: Mapping[str, str]
    timeout: float | httpx2.Timeout | None
    max_retries: int
    strict: bool
    follow_redirects: bool

    def address(self, operation: Operation) -> str:
        address = (self.server or operation.server or self.default_server).address(self.variables)
        if not address.lower().startswith(("http://", "https://")):
            raise ValueError(f"{address!r} is no HTTP address. Give the client a `base_url` that is one.")
        return address


@dataclass(repr=False)
class Call:
    """A call's arguments. They are turned into plain data, so changing them leaves the caller's alone."""

    settings: Settings
    operation: Operation
    values: Sequence[Any]
    options: Options
    body: Any = None
    content_type: str | None = None
    accept: str | None = None
    stream: bool | None = None
    kind: Body | None = None
    """How the body is sent, if there is one."""

    def __post_init__(self) -> None:
        operation = self.operation
        self._raw = self.options.get("_raw")  # how `raw_response` and its like ask for no result
        if unknown := self.options.keys() - Options.__optional_keys__ - {"_raw"}:
            raise TypeError(f"{operation.name} takes no argument `{min(unknown)}`.")
        self.is_strict = self.options.get("strict", self.settings.strict)
        self.values = [value if value is None else plain(value) for value in self.values]
        is_dict = isinstance(self.body, Mapping)
        if operation.bodies and (self.body is not None or operation.body_required):
            if operation.uploads:
                operation.uploads.prepare(self)
            else:
                self.kind = operation.body_to_send(self.body, self.content_type)
                self.body = operation.data_to_send(self.kind, self.body)
        if operation.streams:
            operation.streams.prepare(self, is_dict)

    def get(self, keys: Sequence[str]) -> Any:
        """Return the input at `keys`, which start with its place."""
        if keys[0] != "body":
            return self.values[self._position(keys)]
        return value_at(self.body, keys[1:])

    def set(self, keys: Sequence[str], value: Any) -> None:
        """Change the input at `keys`, which start with its place."""
        if keys[0] == "body":
            self.kind = self.kind or self.operation.bodies[0]
            self.body = _with_value(self.body, keys[1:], value)
        else:
            position = self._position(keys)
            self.values = [*self.values[:position], value, *self.values[position + 1 :]]

    def message(self) -> Message:
        settings, operation, options = self.settings, self.operation, self.options
        server = settings.address(operation)
        timeout = settings.sender.transport.http.timeout if settings.timeout is None else settings.timeout
        message = Message(
            operation.method,
            server,
            server,
            {"Accept": operation.accepted(self.accept), "User-Agent": settings.user_agent},
            timeout=options.get("timeout", timeout),
            max_retries=options.get("max_retries", settings.max_retries),
            follow_redirects=options.get("follow_redirects", settings.follow_redirects),
            is_repeatable=operation.repeatable,
            has_key=bool(operation.idempotency_header),
            expects_302="302" in operation.replies or "3XX" in operation.replies,
            security=operation.security,
            private_headers=[self.new_key(), _checked(settings.headers)],
            call_headers=_checked(options.get("headers", {})),
        )
        if operation.graphql:
            data = {
                "query": operation.graphql,
                "operationName": operation.operation_name,
                "variables": self.body or {},
            }
            message.content, message.headers["Content-Type"] = encode_body("json", "application/json", data)
            return message
        target, parameters = encode_target(
            operation.path, zip(operation.parameters, self.values, strict=True)
        )
        base, _, query = server.partition("?")
        message.url = base.rstrip("/") + target + (f"{'&' if '?' in target else '?'}{query}" if query else "")
        if self.kind:
            message.content, content_type = (
                operation.uploads.encode(self.kind, self.body, self.content_type)
                if operation.uploads
                else self.kind.encode(self.body, self.content_type)
            )
            parameters["Content-Type"] = header_value("Content-Type", content_type)
            message.headers["Content-Type"] = content_type
        message.private_headers = [*message.private_headers, parameters]
        return message

    async def send(self, message: Message) -> httpx2.Response:
        response = await self.settings.sender.send(message, self._stays_open)
        try:
            if "on_response" in self.options:
                self.options["on_response"](response)
        except BaseException:
            await self.settings.sender.transport.close(response)
            raise
        return response

    async def perform(self) -> Any:
        response = await self.send(self.message())
        if response.is_success and self._raw:
            return None
        if response.is_success and self.operation.streams:
            return await self.operation.streams.result(self, response)
        return self.read(response)[1]

    def read(self, response: httpx2.Response) -> tuple[Any, Any]:
        """Return the result as plain data and as its type, or raise the response's error."""
        return self.operation.read(response, self.accept, strict=self.is_strict)

    def _stays_open(self, response: httpx2.Response) -> bool:
        if self._raw:
            return self._raw == "unread"
        return self.operation.streams is not None and self.operation.streams.is_stream(self, response)

    def new_key(self) -> dict[str, str]:
        if not self.operation.idempotency_header:
            return {}
        from uuid import uuid4

        return {self.operation.idempotency_header: str(uuid4())}

    def _position(self, keys: Sequence[str]) -> int:
        return [(slot.place, slot.name) for slot in self.operation.parameters].index((keys[0], keys[1]))


def value_at(data: Any, keys: Sequence[str]) -> Any:
    """Return the value that `keys` lead to in plain data, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _with_value(data: Any, keys: Sequence[str], value: Any) -> Any:
    if not keys:
        return value
    if data is not None and not isinstance(data, dict):
        raise ValueError(f"The body must be an object to take `{keys[0]}`.")
    return {**(data or {}), keys[0]: _with_value(value_at(data, keys[:1]), keys[1:], value)}


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: header_value(name, text) for name, text in headers.items()}
