"""A conversation with a model, in no wire format's terms."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct


class Prompt(Struct, frozen=True):
    text: str


class ToolSpec(Struct, frozen=True):
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema. The gate checks arguments against it before the tool sees them."""


class ToolCall(Struct, frozen=True):
    id: str
    """Unique within the conversation."""
    name: str
    arguments: str
    """JSON text as the model wrote it, which may be broken or cut short."""


class Echo(Struct, frozen=True):
    """Fields that a server wants back unchanged, such as signed thinking. Only its `source` reads them."""

    source: str
    data: Any


Finish: TypeAlias = Literal["done", "length", "refusal"]


class ModelReply(Struct, frozen=True, omit_defaults=True):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: Finish = "done"
    echo: Echo | None = None


class ToolResult(Struct, frozen=True, omit_defaults=True):
    call: str
    text: str
    error: str | None = None
    """A stable code, when the call failed."""


Message: TypeAlias = Prompt | ModelReply | ToolResult
