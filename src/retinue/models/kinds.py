"""What the KIND of `KIND:MODEL` stands for."""

from typing import Literal

from msgspec import Struct

from retinue.core.errors import UsageError, suggest

LOCAL = "local"
OLLAMA = "ollama"


class Kind(Struct, frozen=True, kw_only=True):
    """A kind of model server that is reached over HTTP."""

    wire: Literal["messages", "responses", "chat"] = "chat"
    url: str
    url_variable: str | None = None
    key_variables: tuple[str, ...] = ()
    """The variables that may hold the key. The first one that is set is used."""
    vendor: str | None = None
    """The vendor's id in genai-prices, or None if its models are free."""
    example: str = "MODEL"


KINDS = {
    "anthropic": Kind(
        wire="messages",
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        vendor="anthropic",
        example="claude-sonnet-5-5",
    ),
    "openai": Kind(
        wire="responses",
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        vendor="openai",
        example="gpt-5.5",
    ),
    "openai-chat": Kind(
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        vendor="openai",
    ),
    OLLAMA: Kind(url="http://127.0.0.1:11434", url_variable="OLLAMA_HOST"),
    "openrouter": Kind(
        url="https://openrouter.ai/api/v1", key_variables=("OPENROUTER_API_KEY",), vendor="openrouter"
    ),
    "gemini": Kind(
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        vendor="google",
    ),
    "groq": Kind(url="https://api.groq.com/openai/v1", key_variables=("GROQ_API_KEY",), vendor="groq"),
    "deepseek": Kind(url="https://api.deepseek.com", key_variables=("DEEPSEEK_API_KEY",), vendor="deepseek"),
    "xai": Kind(url="https://api.x.ai/v1", key_variables=("XAI_API_KEY",), vendor="x-ai"),
}


def split_model(name: str) -> tuple[str, str]:
    """Split `KIND:MODEL` into the kind and the model, which may hold colons of its own."""
    kind, colon, model = (part.strip() for part in name.partition(":"))
    if kind not in (*KINDS, LOCAL):
        hint = suggest(kind, (*KINDS, LOCAL)) if colon else "Write it as KIND:MODEL."
        raise UsageError("unknown_model", f"`{name}` does not start with a kind of model.", hint)
    if not model:
        example = KINDS[kind].example if kind in KINDS else "HUB_ID_OR_FOLDER"
        raise UsageError("unknown_model", f"`{name}` names no model.", f"Write it as `{kind}:{example}`.")
    return kind, model
