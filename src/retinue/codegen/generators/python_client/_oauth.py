"""OAuth 2's client credentials flow."""

import math
import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NotRequired, TypedDict
from urllib.parse import quote_plus, urlencode

import httpx2

from ..python_http.runtime.limits import TOKEN_MARGIN_SECONDS
from ._errors import InvalidResponseError, api_error
from ._sending import Message, Sender, Tokens
from ._transports import Transport


class ClientCredentials(TypedDict):
    """What a client needs to fetch its own tokens."""

    client_id: str
    client_secret: str
    scopes: NotRequired[Sequence[str]]
    """The scopes to ask for, instead of those that each operation needs."""
    token_url: NotRequired[str]
    """Where to ask, instead of the address in the API's document."""


@dataclass(frozen=True)
class Flow:
    token_url: str

    def __call__(self, scheme: str, given: Mapping[str, Any], transport: Transport) -> Tokens:
        is_complete = all(isinstance(given.get(key), str) for key in ("client_id", "client_secret"))
        if not is_complete or given.keys() - ClientCredentials.__annotations__.keys():
            raise ValueError(
                f"The credential `{scheme}` must have `client_id` and `client_secret`, "
                "and may have `scopes` and `token_url`."
            )
        return _Tokens({"token_url": self.token_url, **given}, transport)


class _Token(NamedTuple):
    text: str
    renew_at: float


class _Tokens:
    def __init__(self, given: Mapping[str, Any], transport: Transport) -> None:
        self._given, self._lock = given, transport.lock()
        self._tokens: dict[str, _Token] = {}
        self._uses_basic = True

    async def get(self, sender: Sender, message: Message, scopes: Sequence[str]) -> str:
        wanted = self._given.get("scopes", scopes)
        scope = wanted if isinstance(wanted, str) else " ".join(sorted(set(wanted)))
        async with self._lock:
            token = self._tokens.get(scope)
            if token is None or time.time() >= token.renew_at:
                token = self._tokens[scope] = await self._fetch(sender, message, scope)
        return token.text

    def discard(self, token: str) -> None:
        for scope, kept in list(self._tokens.items()):
            if kept.text == token:
                self._tokens[scope] = kept._replace(renew_at=0)

    async def _fetch(self, sender: Sender, message: Message, scope: str) -> _Token:
        started = time.time()
        response = await self._ask(sender, message, scope, self._uses_basic)
        if response.status_code in (400, 401) and self._uses_basic:  # some servers read only the form
            second = await self._ask(sender, message, scope, False)
            if second.is_success:
                response, self._uses_basic = second, False
        if not response.is_success:
            error = api_error("The token endpoint", response, None)
            secret = self._given["client_secret"]
            error.args = (str(error).replace(secret, "***") if secret else str(error),)
            raise error
        answer = None
        with suppress(ValueError):
            answer = response.json()
        if not isinstance(answer, dict) or not isinstance(answer.get("access_token"), str):
            raise InvalidResponseError("The token endpoint answered without an `access_token`.", response)
        lifetime = math.inf
        with suppress(KeyError, TypeError, ValueError):
            lifetime = float(answer["expires_in"])
        return _Token(answer["access_token"], started + lifetime - min(TOKEN_MARGIN_SECONDS, lifetime / 2))

    async def _ask(self, sender: Sender, message: Message, scope: str, uses_basic: bool) -> httpx2.Response:
        """Send the request for a token. What comes back, even as an error, no longer holds the secret."""
        url = httpx2.URL(f"{message.server.partition('?')[0].rstrip('/')}/").join(self._given["token_url"])
        client = {key: self._given[key] for key in ("client_id", "client_secret")}
        form = {"grant_type": "client_credentials", **({"scope": scope} if scope else {})}
        headers = {
            "Accept": "application/json",
            "Content-Type": "application/x-www-form-urlencoded",
            "User-Agent": message.headers["User-Agent"],
        }
        if uses_basic:
            pair = ":".join(map(quote_plus, client.values()))
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        asking = replace(
            message,
            method="POST",
            url=str(url),
            headers=headers,
            content=urlencode(form if uses_basic else form | client).encode(),
            follow_redirects=False,
            is_repeatable=True,
            is_private=False,
        )
        try:
            response = await sender.send(asking, lambda _: False)
        except httpx2.RequestError as error:
            error.request = httpx2.Request("POST", url)
            raise
        response.request, response.next_request = httpx2.Request("POST", url), None
        return response
