"""A model behind HTTP, in any wire format."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.core.ports.models import Completion, ModelFailure, ModelRequest, ModelSettings
from retinue.core.runs.transcript import Message, ModelReply
from retinue.core.runs.usage import Account, Tokens
from retinue.models.endpoint import Endpoint, endpoint_of
from retinue.models.failures import Refusal
from retinue.models.formats import dialect_of, wire_of
from retinue.models.json_text import encode
from retinue.models.kinds import TOKEN_VARIABLES, kind_of, split_model
from retinue.models.limits import STALL_SECONDS
from retinue.models.reception import ResponseParser
from retinue.models.truncation import TruncationCheck
from retinue.models.wire import WireFormat

if TYPE_CHECKING:
    from retinue.models.connection import ModelConnection

_RESERVED_FIELDS = ("model", "messages", "input", "system", "instructions", "tools")


class RemoteModel:
    def __init__(
        self,
        settings: ModelSettings,
        environ: Mapping[str, str],
        *,
        wire: WireFormat | None = None,
        stall_seconds: float = STALL_SECONDS,
    ) -> None:
        self._settings = settings
        self._name = split_model(settings.model)[1]
        self._environ = environ
        self._stall_seconds = stall_seconds
        dialect = dialect_of(settings, environ)
        self._wire = wire or wire_of(settings, dialect)
        self._source = settings.model
        """The name on the reasoning that this wire format can send back."""
        # A user who states the window knows better than a server whose counts are odd.
        is_stated = settings.context_window
        self._truncation = None if is_stated else TruncationCheck(counts_alike=dialect == "openai-chat")
        self.reported: Tokens | None = None
        self.received: int | None = None
        self._connection: ModelConnection | None = None
        # The last request's messages, and the JSON of each.
        self._messages: list[Message] = []
        self._fragments: list[bytes] = []

    @property
    def account(self) -> Account:
        endpoint = self._endpoint
        # A token is replaced within hours, while the quota stays that of the cloud's resource or project.
        is_passing = kind_of(endpoint.model).cloud and endpoint.key_variable in TOKEN_VARIABLES
        holder = endpoint.url.path if is_passing else endpoint.key
        return Account("key" if endpoint.key else "free", digest_of([endpoint.url.netloc, holder]))

    def check(self) -> None:
        if name := next((name for name in _RESERVED_FIELDS if name in self._settings.options), None):
            message = f"The options of {self._settings.model} set `{name}`, which comes from the agent."
            raise UsageError("bad_model_option", message, "Remove it.")
        endpoint_of(self._settings, self._environ)

    def preview(self, request: ModelRequest) -> bytes:
        fields = {"model": self._name, "stream": True, **self._wire.fields(request)}
        fields |= {
            name: value for name, value in self._settings.options.items() if name not in _RESERVED_FIELDS
        }
        fields = self._wire.arranged(fields)
        head = encode({name: value for name, value in fields.items() if value is not None})
        pieces = self._wire.joined(request, self._fragments_of(request.messages))
        return b"".join([head[:-1], f',"{self._wire.conversation}":['.encode(), *pieces, b"]}"])

    async def start(self, notify: Callable[[str], None]) -> None:
        self._resolve()

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        while True:
            self.reported = self.received = None
            try:
                completion = await self._attempt(await self._connect(), request, on_text)
                break
            except Refusal as refusal:
                if call := refusal.bad_call:  # The gate tells the model what is wrong with it.
                    return Completion(ModelReply(calls=(call,)), None)
                if self.received is None and self._adapt(refusal):
                    continue
                failure = refusal.failure(self._endpoint)
                if refusal.concerns_echo and self._drop_echoes():
                    failure = ModelFailure("transient", failure.message, retry_after=0.0)
            raise failure
        self._require_whole_prompt(request, completion)
        return replace(completion, cost=None) if self._settings.price else completion

    async def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            await connection.close()

    @cached_property
    def _endpoint(self) -> Endpoint:
        return self._resolve()

    def _resolve(self) -> Endpoint:
        try:
            self.check()
        except UsageError as error:
            raise ModelFailure("auth" if error.code.endswith("_key") else "rejected", str(error)) from None
        return endpoint_of(self._settings, self._environ)

    async def _connect(self) -> "ModelConnection":
        """Return the connection, having done all that must come before a request."""
        if self._connection is None:
            from retinue.models.connection import ModelConnection

            self._connection = ModelConnection(self._endpoint, self._environ, self._stall_seconds)
        return self._connection

    def _credentials(self, url: str, body: bytes) -> Mapping[str, str]:
        return self._endpoint.headers

    async def _attempt(
        self, connection: "ModelConnection", request: ModelRequest, on_text: Callable[[str], None]
    ) -> Completion:
        url, body = connection.url_of(self._wire.path), self.preview(request)
        headers = {**self._wire.headers, **self._credentials(url, body)}
        parser = ResponseParser(self._wire, self._endpoint, on_text)
        is_turned_away = False
        try:
            await connection.send(url, headers, body, parser.feed)
            return parser.completion(self._source)
        except (Refusal, ModelFailure) as error:
            is_turned_away = isinstance(error, Refusal) or error.kind != "transient"
            raise
        finally:
            self.reported = parser.draft.tokens
            if self.reported or parser.draft.size or not is_turned_away:
                self.received = parser.draft.size

    def _adapt(self, refusal: Refusal) -> bool:
        """Change what the server has refused, if the user did not ask for it. Return whether to ask again."""
        if self._wire.path == "/chat/completions" and re.search(r"use /v1/responses", refusal.text):
            # OpenAI's newer models take tools here only with their reasoning switched off.
            from retinue.models.responses import Responses

            self._wire = Responses(self._name, self._settings.max_output_tokens)
            self._source, self._messages, self._fragments = f"openai:{self._name}", [], []
            return True
        if self._source != self._settings.model and refusal.status in (404, 405):
            raise ModelFailure(
                "rejected",
                f"{self._name} reasons with tools only in the Responses API, which {self._endpoint.server} "
                'lacks. To do without reasoning, give an alias `options = { reasoning_effort = "none" }`.',
            )
        return self._wire.adapt(refusal)

    def _require_whole_prompt(self, request: ModelRequest, completion: Completion) -> None:
        check = self._truncation
        if check and completion.tokens and (least := check.least_tokens(request, completion)):
            message = (
                f"{self._endpoint.server} has dropped part of the conversation: it read "
                f"{completion.tokens.input:,} tokens of at least {least:,}. Give the model more context on "
                "that server, or state its `context_window` in an alias."
            )
            raise ModelFailure("context", message, window=check.largest)

    def _fragments_of(self, messages: Sequence[Message]) -> list[bytes]:
        """Return the JSON of each message, reusing what was encoded for the last request."""
        messages, count = list(messages), len(self._messages)
        if messages[:count] == self._messages:  # Quick, since they are the same objects.
            self._fragments += [self._fragment(message) for message in messages[count:]]
        else:
            known = dict(zip(map(id, self._messages), self._fragments, strict=True))
            self._fragments = [known.get(id(message)) or self._fragment(message) for message in messages]
        self._messages = messages
        return self._fragments

    def _fragment(self, message: Message) -> bytes:
        if isinstance(message, ModelReply) and message.echo and message.echo.source != self._source:
            message = replace(message, echo=None)
        return self._wire.fragment(message)

    def _drop_echoes(self) -> bool:
        """Leave earlier reasoning out of later requests, and return whether there was any.

        A signature can be bound to the account and to all that came before it, so a new key, a changed system
        prompt or a shortened history would otherwise end the conversation.
        """
        if self._truncation:
            self._truncation.forget()
        before = self._fragments
        self._fragments = [
            self._wire.fragment(replace(message, echo=None)) if isinstance(message, ModelReply) else fragment
            for message, fragment in zip(self._messages, before, strict=True)
        ]
        return self._fragments != before
