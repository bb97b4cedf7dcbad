"""A model behind HTTP, in any wire format."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.core.ports.models import Completion, ModelFailure, ModelRequest, ModelSettings
from retinue.core.runs.transcript import Message, ModelReply
from retinue.core.runs.usage import Account, Tokens
from retinue.models.endpoint import Endpoint, endpoint_of
from retinue.models.failures import Refusal
from retinue.models.json_text import encode
from retinue.models.kinds import KINDS, split_model
from retinue.models.limits import STALL_SECONDS
from retinue.models.reception import ResponseParser
from retinue.models.wire import WireFormat

if TYPE_CHECKING:
    from retinue.models.connection import ModelConnection

_RESERVED_FIELDS = ("model", "messages", "input", "system", "instructions", "tools")


class RemoteModel:
    def __init__(
        self, settings: ModelSettings, environ: Mapping[str, str], *, stall_seconds: float = STALL_SECONDS
    ) -> None:
        self._settings = settings
        self._environ = environ
        self._stall_seconds = stall_seconds
        self._wire = _wire_of(settings)
        self.reported: Tokens | None = None
        self.received: int | None = None
        self._connected: tuple[Endpoint, ModelConnection] | None = None
        # The last request's messages, and the JSON of each.
        self._messages: list[Message] = []
        self._fragments: list[bytes] = []

    @property
    def account(self) -> Account:
        endpoint, _ = self._connect()
        return Account("key" if endpoint.key else "free", digest_of([endpoint.url.netloc, endpoint.key]))

    def check(self) -> None:
        self._endpoint()

    def preview(self, request: ModelRequest) -> bytes:
        fields = {"model": split_model(self._settings.model)[1], "stream": True, **self._wire.fields(request)}
        fields |= {
            name: value for name, value in self._settings.options.items() if name not in _RESERVED_FIELDS
        }
        head = encode({name: value for name, value in fields.items() if value is not None})
        pieces = self._wire.joined(request, self._fragments_of(request.messages))
        return b"".join([head[:-1], f',"{self._wire.conversation}":['.encode(), *pieces, b"]}"])

    async def start(self, notify: Callable[[str], None]) -> None:
        self._connect()

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        self.reported = self.received = None
        is_turned_away = False
        endpoint, connection = self._connect()
        parser = ResponseParser(self._wire, endpoint, on_text)
        try:
            await connection.post(self.preview(request), parser.feed)
            return parser.completion()
        except Refusal as refusal:
            failure, is_turned_away = refusal.failure(endpoint), True
            if refusal.concerns_echo and self._drop_echoes():
                failure = ModelFailure("transient", failure.message, retry_after=0.0)
        except ModelFailure as error:
            failure, is_turned_away = error, error.kind != "transient"
        finally:
            self.reported = parser.draft.tokens
            if self.reported or parser.draft.size or not is_turned_away:
                self.received = parser.draft.size
        raise failure

    async def close(self) -> None:
        if self._connected:
            _, connection = self._connected
            self._connected = None
            await connection.close()

    def _endpoint(self) -> Endpoint:
        if name := next((name for name in _RESERVED_FIELDS if name in self._settings.options), None):
            message = f"The options of {self._settings.model} set `{name}`, which comes from the agent."
            raise UsageError("bad_model_option", message, "Remove it.")
        return endpoint_of(self._settings, self._environ)

    def _connect(self) -> "tuple[Endpoint, ModelConnection]":
        if self._connected is None:
            from retinue.models.connection import ModelConnection

            try:
                endpoint = self._endpoint()
            except UsageError as error:
                raise ModelFailure(
                    "auth" if error.code.endswith("_key") else "rejected", str(error)
                ) from None
            headers = self._wire.headers(endpoint)
            self._connected = (
                endpoint,
                ModelConnection(endpoint, self._wire.path, headers, self._environ, self._stall_seconds),
            )
        return self._connected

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
        if isinstance(message, ModelReply) and message.echo and message.echo.source != self._settings.model:
            message = replace(message, echo=None)
        return self._wire.fragment(message)

    def _drop_echoes(self) -> bool:
        """Leave earlier reasoning out of later requests, and return whether there was any.

        A signature can be bound to the account and to all that came before it, so a new key, a changed system
        prompt or a shortened history would otherwise end the conversation.
        """
        before = self._fragments
        self._fragments = [
            self._wire.fragment(replace(message, echo=None)) if isinstance(message, ModelReply) else fragment
            for message, fragment in zip(self._messages, before, strict=True)
        ]
        return self._fragments != before


def _wire_of(settings: ModelSettings) -> WireFormat:
    kind, model = split_model(settings.model)
    match KINDS[kind].wire:
        case "messages":
            from retinue.models.anthropic import Messages

            return Messages(settings.max_output_tokens)
        case "responses":
            from retinue.models.responses import Responses

            return Responses(model, settings.max_output_tokens)
        case "chat":
            from retinue.models.chat import Chat

            return Chat(kind, settings.max_output_tokens, streamed=bool(settings.options.get("stream", True)))
