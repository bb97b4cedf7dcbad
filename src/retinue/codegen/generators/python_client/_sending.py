"""Sends a message until it has its final response: with credentials, along redirects, and with retries."""

from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import httpx2

from ..python_http.runtime.encoding import Scheme, encode_credential, encode_target
from ..python_http.runtime.limits import REDIRECTS
from ._retries import wait_after_error, wait_after_response
from ._transports import Transport

Security: TypeAlias = Sequence[Mapping[str, Sequence[str]]]
"""Alternative sets of schemes, each scheme with its scopes."""


class Upload(Protocol):
    """A body that is read while it is sent."""

    @property
    def size(self) -> int | None: ...
    @property
    def can_restart(self) -> bool: ...
    def chunks(self) -> Iterator[bytes]: ...
    def async_chunks(self) -> AsyncIterator[bytes]: ...


@dataclass(repr=False)
class Message:
    """A request without its credentials, with the settings for sending it."""

    method: str
    url: str
    server: str
    """The address of the API."""
    headers: dict[str, str]
    """The headers that any origin may see."""
    timeout: float | httpx2.Timeout | None
    max_retries: int
    follow_redirects: bool
    is_repeatable: bool
    has_key: bool = False
    """Whether the private headers have an idempotency key."""
    expects_302: bool = False
    """Whether the operation declares 302 as an outcome."""
    content: bytes | Upload | None = None
    security: Security = ()
    private_headers: Sequence[Mapping[str, str]] = ()
    """The client's headers and the parameters. The later ones win, and the credentials win over all."""
    call_headers: Mapping[str, str] = field(default_factory=dict)
    """The headers that win even over the credentials."""
    is_private: bool = True
    """Whether the address may be sent the credentials and the caller's headers."""

    @property
    def is_safe(self) -> bool:
        """Whether it may be sent again when its outcome is unknown."""
        return self.is_repeatable or (self.has_key and self.is_private)

    @property
    def can_restart(self) -> bool:
        return self.content is None or isinstance(self.content, bytes) or self.content.can_restart

    def as_get(self) -> "Message":
        return replace(
            self,
            method="GET",
            content=None,
            is_repeatable=True,
            headers=_without_content(self.headers),
            private_headers=list(map(_without_content, self.private_headers)),
            call_headers=_without_content(self.call_headers),
        )

    def moved_to(self, url: httpx2.URL) -> "Message":
        is_home = _origin(url) == _origin(httpx2.URL(self.server))
        return replace(self, url=str(url).partition("#")[0], is_private=self.is_private and is_home)


class Tokens(Protocol):
    """The tokens of one scheme, which the client fetches itself."""

    async def get(self, sender: "Sender", message: Message, scopes: Sequence[str]) -> str: ...
    def discard(self, token: str) -> None: ...


@dataclass(repr=False)
class Sender:
    transport: Transport
    schemes: Mapping[str, Scheme]
    credentials: Mapping[str, Any]
    tokens: Mapping[str, Tokens]
    most_bytes: int

    async def send(self, message: Message, stays_open: Callable[[httpx2.Response], bool]) -> httpx2.Response:
        """Return the final response. It has been read, unless it is a success for which `stays_open`."""
        history: list[httpx2.Response] = []
        retries, may_renew = 0, True
        while True:
            secrets = await self._secrets(message)
            try:
                response = await self._send_once(message, secrets, stays_open)
            except httpx2.TransportError as error:
                wait = wait_after_error(error, retries, is_repeatable=message.is_safe)
                if wait is None or retries >= message.max_retries or not message.can_restart:
                    raise
            else:
                response.history = list(history)
                if response.is_success:
                    return response
                if redirected := _redirected(message, response):
                    if len(history) == REDIRECTS:
                        problem = f"The server redirected more than {REDIRECTS} times."
                        raise httpx2.TooManyRedirects(problem, request=response.request)
                    message, history = redirected, [*history, response]
                    continue
                if (
                    response.status_code == 401
                    and self._discard(secrets)
                    and may_renew
                    and message.can_restart
                ):
                    may_renew = False
                    continue
                wait = wait_after_response(response, retries, is_repeatable=message.is_safe)
                if wait is None or retries >= message.max_retries or not message.can_restart:
                    return response
            retries += 1
            await self.transport.sleep(wait)

    async def _secrets(self, message: Message) -> dict[str, Any]:
        """Return the current value of each credential that the message is sent with."""
        secrets = {}
        for name, scopes in self._schemes_for(message).items():
            if name in self.tokens:
                secrets[name] = await self.tokens[name].get(self, message, scopes)
                continue
            given = self.credentials[name]
            secret = given() if callable(given) else given
            secrets[name] = await self.transport.wait_for(secret) if isinstance(secret, Awaitable) else secret
        return secrets

    def _schemes_for(self, message: Message) -> Mapping[str, Sequence[str]]:
        """Return the first alternative for which there is every credential."""
        for alternative in message.security if message.is_private else ():
            sent = {
                name: scopes for name, scopes in alternative.items() if self.schemes[name].kind != "other"
            }
            if sent and all(self.credentials.get(name) is not None for name in sent):
                return sent
        return {}

    def _discard(self, secrets: Mapping[str, Any]) -> bool:
        """Forget the fetched tokens among `secrets`, and return whether there were any."""
        fetched = secrets.keys() & self.tokens.keys()
        for name in fetched:
            self.tokens[name].discard(secrets[name])
        return bool(fetched)

    async def _send_once(
        self, message: Message, secrets: Mapping[str, Any], stays_open: Callable[[httpx2.Response], bool]
    ) -> httpx2.Response:
        auth = httpx2.USE_CLIENT_DEFAULT if message.is_private else None
        response = await self.transport.send(self._request(message, secrets), auth)
        try:
            if not (response.is_success and stays_open(response)):
                await self.transport.read(response, self.most_bytes)
        except BaseException:
            await self.transport.close(response)
            raise
        return response

    def _request(self, message: Message, secrets: Mapping[str, Any]) -> httpx2.Request:
        content, headers = self._content(message)
        if not message.is_private:  # an httpx2 client would add its own headers, cookies and parameters
            timeout = {"timeout": httpx2.Timeout(message.timeout).as_dict()}
            headers = message.headers | headers
            return httpx2.Request(
                message.method, message.url, content=content, headers=headers, extensions=timeout
            )
        http = self.transport.http
        credentials = (encode_credential(name, self.schemes[name], one) for name, one in secrets.items())
        target, proofs = encode_target("", credentials)
        url = _with_missing(message.url, target.removeprefix("?"))
        headers = _merged([message.headers, headers, *message.private_headers, proofs], message.call_headers)
        request = http.build_request(
            message.method, url, content=content, headers=headers, timeout=message.timeout
        )
        if http.params:  # httpx2 would replace the query with them
            request.url = httpx2.URL(_with_missing(url, str(http.params)))
        return request

    def _content(self, message: Message) -> tuple[Any, dict[str, str]]:
        """Return the content for one try, with the headers that httpx2 cannot derive from it."""
        if (content := message.content) is None or isinstance(content, bytes):
            return content, {}
        chunks = content.async_chunks() if self.transport.is_async else content.chunks()
        return chunks, {} if content.size is None else {"Content-Length": str(content.size)}


def _redirected(message: Message, response: httpx2.Response) -> Message | None:
    """Return the message that a redirect asks for, or None if there is none that can be sent."""
    following = response.next_request if message.follow_redirects else None
    if not following or following.url.scheme not in ("http", "https"):
        return None
    status, method = response.status_code, message.method
    if method == "POST" and (status == 301 or (status == 302 and not message.expects_302)):
        return None  # the address has moved, and the answer to a GET there would pass for the write's
    if (status == 303 and method != "HEAD") or (status == 302 and method == "POST"):
        message = message.as_get()
    return message.moved_to(following.url) if message.can_restart else None


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _without_content(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: text for name, text in headers.items() if not name.lower().startswith("content-")}


def _merged(layers: Sequence[Mapping[str, str]], last: Mapping[str, str]) -> dict[str, str]:
    """Merge headers whatever their case. The cookies of the layers add up."""
    merged: dict[str, tuple[str, str]] = {}
    for layer in layers:
        for name, text in layer.items():
            adds_up = name.lower() == "cookie" and "cookie" in merged
            merged[name.lower()] = name, f"{text}; {merged['cookie'][1]}" if adds_up else text
    merged |= {name.lower(): (name, text) for name, text in last.items()}
    return dict(merged.values())


def _with_missing(url: str, query: str) -> str:
    """Add the pairs of a query whose names the address lacks. One from the server may have them already."""
    if not query:
        return url
    path, _, own = url.partition("?")
    names = {pair.partition("=")[0] for pair in own.split("&")}
    missing = [pair for pair in query.split("&") if pair.partition("=")[0] not in names]
    return f"{path}?{'&'.join(filter(None, [own, *missing]))}"
