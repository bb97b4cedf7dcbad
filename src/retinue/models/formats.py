"""Chooses the wire format for a model."""

from collections.abc import Mapping

from retinue.core.ports.models import ModelSettings
from retinue.models.kinds import BEDROCK, KINDS, VERTEX, kind_of, split_model
from retinue.models.wire import WireFormat


def dialect_of(settings: ModelSettings, environ: Mapping[str, str]) -> str:
    """Return the kind whose quirks apply. For `openai-chat`, that is the vendor whose address it is given."""
    kind = split_model(settings.model)[0]
    if kind != "openai-chat":
        return kind
    url = (settings.base_url or environ.get("OPENAI_BASE_URL", "")).strip()
    vendors = (name for name, other in KINDS.items() if other.wire == "chat" and other.url)
    return next((name for name in vendors if f"{url}/".startswith(f"{KINDS[name].url}/")), kind)


def wire_of(settings: ModelSettings, dialect: str) -> WireFormat:
    model, limit = split_model(settings.model)[1], settings.max_output_tokens
    streamed = bool(settings.options.get("stream", True))
    match kind_of(settings.model).wire:
        case "messages" if dialect in (BEDROCK, VERTEX):
            from retinue.models.clouds.claude import BedrockMessages, VertexMessages

            hosted = BedrockMessages if dialect == BEDROCK else VertexMessages
            return hosted(model, limit, streamed=streamed)
        case "messages":
            from retinue.models.anthropic import Messages

            return Messages(limit)
        case "responses":
            from retinue.models.responses import Responses

            return Responses(model, limit)
        case _:
            from retinue.models.chat import Chat

            return Chat(dialect, model, limit, streamed=streamed)
