"""A conversation with a model, independent of any wire format."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct


class Prompt(Struct, frozen=True):
    """A message to the model in the user's role."""

    text: str


class ToolSpec(Struct, frozen=True):
    """A tool as the model sees it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON Schema that the gate checks arguments against before the tool sees them."""


class ToolCall(Struct, frozen=True):
    """A model's request to call a tool."""

    id: str
    """The call's id, which is unique within the conversation."""
    name: str
    arguments: str
    """The JSON text that the model wrote, which may be invalid or cut short."""


class Echo(Struct, frozen=True):
    """Fields that a server wants back unchanged, such as signed thinking. Only its `source` reads them."""

    source: str
    data: Any


Finish: TypeAlias = Literal["done", "length", "refusal"]
"""Why the model ended its reply."""


class ModelReply(Struct, frozen=True, omit_defaults=True):
    """A message from the model: its text, and the calls that it makes."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish: Finish = "done"
    echo: Echo | None = None
    refusal: str = ""
    """The reason that the server gave for a refusal."""


class ToolResult(Struct, frozen=True, omit_defaults=True):
    """The result of the call with the id `call`, as the model sees it."""

    call: str
    text: str
    error: str | None = None
    """A stable error code, if the call failed."""


Message: TypeAlias = Prompt | ModelReply | ToolResult
