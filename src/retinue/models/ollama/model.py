"""A model in Ollama, loaded with a window that an agent can work in."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, convert

from retinue.core.ports.models import Completion, ModelFailure, ModelRequest, ModelSettings
from retinue.models.failures import Refusal
from retinue.models.json_text import decode, encode
from retinue.models.limits import OLLAMA_WINDOW
from retinue.models.ollama.format import KEEP_ALL, OllamaChat
from retinue.models.remote import RemoteModel

if TYPE_CHECKING:
    from retinue.models.connection import ModelConnection

_Answer = TypeVar("_Answer")
_OLDEST = (0, 13)
"""The oldest version that is known to obey `KEEP_ALL`. A build from source calls itself 0.0.0."""


class _Version(Struct):
    version: str


class _Loaded(Struct):
    name: str
    context_length: int = 0


class _Running(Struct):
    models: list[_Loaded]


class OllamaModel(RemoteModel):
    def __init__(self, settings: ModelSettings, environ: Mapping[str, str]) -> None:
        self._format = OllamaChat(settings.max_output_tokens)
        super().__init__(settings, environ, wire=self._format)
        stated = settings.options.get("num_ctx")
        self._format.window = stated if isinstance(stated, int) else settings.context_window
        self._truncation = None  # It refuses a long prompt instead.
        self._is_loaded = False

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        try:
            completion = await super().complete(request, on_text)
            self._require_room(completion)
        except ModelFailure as failure:
            if failure.kind != "context" or not (window := self._format.window):
                raise
            message = (
                f"The conversation does not fit the {window:,} tokens that Ollama gives {self._name}. "
                "Raise `context_window` in an alias, or choose a model with more context."
            )
            raise ModelFailure("context", message, window=window) from None
        return completion

    def _require_room(self, completion: Completion) -> None:
        """Fail if the reply was cut short by a window that the prompt had mostly filled."""
        tokens, window = completion.tokens, self._format.window
        is_cut = completion.reply.finish == "length"
        if is_cut and tokens and window and tokens.total >= window - 1 and tokens.input > tokens.output:
            raise ModelFailure("context", "The window is full.")

    async def _connect(self) -> "ModelConnection":
        connection = await super()._connect()
        is_hosted = self._name.endswith(("-cloud", ":cloud")) or self._endpoint.url.hostname == "ollama.com"
        if not self._is_loaded and not is_hosted:
            await self._require_version(connection)
            self._format.window = await self._choose_window(connection)
            self._is_loaded = True
        return connection

    async def _require_version(self, connection: "ModelConnection") -> None:
        found = await _get(connection, "/api/version", _Version)
        version = tuple(map(int, re.findall(r"\d{1,9}", found.version if found else "")[:2]))
        if (0, 0) < version < _OLDEST:
            oldest = ".".join(map(str, _OLDEST))
            raise ModelFailure(
                "rejected",
                f"The Ollama at {self._endpoint.server} is older than {oldest}, and may drop the start of a "
                "long conversation without saying so. Upgrade it.",
            )

    async def _choose_window(self, connection: "ModelConnection") -> int | None:
        """Load the model with the stated window, or else with at least `OLLAMA_WINDOW` if that fits."""
        if stated := self._format.window:
            return await self._load(connection, stated)
        own = await self._loaded_window(connection) or await self._load(connection, None)
        wanted = OLLAMA_WINDOW
        while not own or wanted > own:
            try:
                return await self._load(connection, wanted)
            except Refusal as refusal:
                if not own or refusal.status != 500:  # Too little memory has no code of its own.
                    raise
                wanted //= 2
        return own

    async def _load(self, connection: "ModelConnection", window: int | None) -> int | None:
        """Load the model, and return its window. Ollama reduces one that is beyond the model's own limit."""
        options: dict[str, Any] = {"num_ctx": window} if window else {}
        body = {"model": self._name, "messages": [], "stream": False, "options": options, **KEEP_ALL}
        await connection.fetch(self._format.path, encode(body))
        return await self._loaded_window(connection) or window

    async def _loaded_window(self, connection: "ModelConnection") -> int | None:
        running = await _get(connection, "/api/ps", _Running)
        names = (self._name.lower(), f"{self._name.lower()}:latest")
        models = running.models if running else []
        return next((model.context_length for model in models if model.name.lower() in names), None)


async def _get(connection: "ModelConnection", path: str, shape: type[_Answer]) -> _Answer | None:
    """Return what Ollama says about itself, or None where a proxy passes on only chats."""
    with suppress(Refusal, ValueError):
        return convert(decode(await connection.fetch(path)), shape)
    return None
