"""The base classes of the clients, and of their groups of operations."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

import httpx2

from ..python_http.runtime.encoding import Scheme, Server
from ..python_http.runtime.limits import RESPONSE_BYTES, RETRIES
from ._calls import Call, Settings
from ._sending import Sender, Tokens
from ._transports import AsyncTransport, SyncTransport, Transport, run

T = TypeVar("T")
Http = TypeVar("Http", bound=httpx2.Client | httpx2.AsyncClient)
Secrets = TypeVar("Secrets", bound=Mapping[str, object])

Token: TypeAlias = str | Callable[[], str]
"""A token, or a function that is called for each request and so can renew it."""
AsyncToken: TypeAlias = Token | Callable[[], Awaitable[str]]


class Access(NamedTuple):
    """Where the API is served, and how callers prove who they are."""

    servers: Sequence[Server]
    user_agent: str
    variables: Sequence[str] = ()
    schemes: Mapping[str, Scheme] = {}
    flows: Mapping[str, Callable[[str, Mapping[str, Any], Transport], Tokens]] = {}
    """For each scheme whose tokens the client can fetch, what fetches them."""


class _Session(Generic[Http, Secrets]):
    _access: ClassVar[Access]
    _transport_class: ClassVar[type[Any]]

    def __init__(
        self,
        base_url: str | Server | None = None,
        *,
        credentials: Secrets | None = None,
        variables: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | httpx2.Timeout | None = None,
        max_retries: int = RETRIES,
        strict: bool = False,
        follow_redirects: bool = True,
        max_response_bytes: int = RESPONSE_BYTES,
        http: Http | None = None,
    ) -> None:
        """Create a client.

        With `strict`, a response that does not fit its schema is refused. `http` is an httpx2 client of your
        own, which you must close. Its address and timeout apply unless they are given here.
        """
        access, transport = self._access, self._transport_class(http)
        base_url = base_url or (str(http.base_url) if http else None)
        secrets = _known("credential", credentials or {}, list(access.schemes))
        tokens = {
            name: flow(name, given, transport)
            for name, flow in access.flows.items()
            if isinstance(given := secrets.get(name), Mapping)
        }
        agent = http.headers.get("user-agent", "") if http else ""
        self._settings = Settings(
            Sender(transport, access.schemes, secrets, tokens, max_response_bytes),
            server=Server(base_url) if base_url and isinstance(base_url, str) else base_url or None,
            default_server=next(iter(access.servers), Server("")),
            variables=_known("server variable", variables or {}, access.variables),
            user_agent=agent if agent and not agent.startswith("python-httpx") else access.user_agent,
            headers=headers or {},
            timeout=timeout,
            max_retries=max_retries,
            strict=strict,
            follow_redirects=follow_redirects,
        )

    def _own_http(self) -> Any:
        """Return the httpx2 client that this one has opened, if any."""
        transport = self._settings.sender.transport
        return None if transport.borrowed else vars(transport).get("http")


class SyncSession(_Session[httpx2.Client, Secrets]):
    _transport_class = SyncTransport

    def close(self) -> None:
        if http := self._own_http():
            http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncSession(_Session[httpx2.AsyncClient, Secrets]):
    _transport_class = AsyncTransport

    async def aclose(self) -> None:
        if http := self._own_http():
            await http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


class _Api:
    def __init__(self, session: _Session[Any, Any]) -> None:
        self._session = session

    def _prepare(self, *arguments: Any, **more: Any) -> Call:
        return Call(self._session._settings, *arguments, **more)


class SyncApi(_Api):
    """The operations of one tag."""

    def _call(self, *arguments: Any, **more: Any) -> T:  # type: ignore[type-var]
        """Send an operation. The result has the type that the calling method declares."""
        result: T = run(self._prepare(*arguments, **more).perform())
        return result


class AsyncApi(_Api):
    """The operations of one tag."""

    async def _call(self, *arguments: Any, **more: Any) -> T:
        result: T = await self._prepare(*arguments, **more).perform()
        return result


def _known(noun: str, given: Mapping[str, T], names: Sequence[str]) -> Mapping[str, T]:
    for name in given:
        if name not in names:
            raise ValueError(f"There is no {noun} `{name}`. This API has: {', '.join(names) or 'none'}.")
    return given
