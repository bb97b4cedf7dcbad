"""One difference between two versions of an API."""

from typing import Literal, TypeAlias

from msgspec import Struct

Direction: TypeAlias = Literal["requests", "responses"]
Break: TypeAlias = Literal["requests", "responses", "code"]
"""What a change can break. `code` means that the wire is unaffected, but code that uses the SDK breaks."""
Kind: TypeAlias = Literal[
    "added",
    "removed",
    "renamed",
    "moved",
    "retyped",
    "required",
    "optional",
    "nullable",
    "not_nullable",
    "tightened",
    "loosened",
    "changed",
    "deprecated",
]
Part: TypeAlias = Literal[
    "operation",
    "parameter",
    "body",
    "status",
    "header",
    "media_type",
    "security",
    "server",
    "model",
    "property",
    "value",
    "member",
]


class Change(Struct, frozen=True, kw_only=True):
    kind: Kind
    part: Part
    subject: str
    """The name of what changed, as the older version has it: `Product.price`, or an operation's id."""
    detail: str
    """A description of the change, such as `renamed to unit_price`."""
    location: str = ""
    """The location in the newer schema, or in the older one for something that was removed."""
    breaks: tuple[Break, ...] = ()
    """Where a client that was written for the older version may now fail."""
    operations: tuple[str, ...] = ()
    """The ids of the operations that the change affects."""
    more_operations: int = 0
    """The number of affected operations that were left out of `operations`."""

    @property
    def sentence(self) -> str:
        return f"{self.subject}: {self.detail}"


class Cause(Struct, frozen=True, order=True):
    """A line of an operation, or of one of its fragments, that uses what changed."""

    path: str
    line: int
    change: str
    """The `sentence` of the change."""


class BrokenOperation(Struct, frozen=True, order=True):
    """A GraphQL operation of the user's that a change breaks."""

    path: str
    line: int
    name: str
    causes: tuple[Cause, ...]
    more_causes: int = 0
    """How many causes a report left out."""
