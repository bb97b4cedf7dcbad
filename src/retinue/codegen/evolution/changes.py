"""One difference between two versions of an API."""

from typing import Literal, TypeAlias

from msgspec import Struct

Direction: TypeAlias = Literal["requests", "responses"]
Break: TypeAlias = Literal["requests", "responses", "code"]
"""`code` is for a change that spares the wire, and breaks code that uses what was generated."""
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
    """What changed, as the older version names it: `Product.price`, or an operation's id."""
    detail: str
    """What became of it: `renamed to unit_price`."""
    location: str = ""
    """In the newer schema, or for what was removed in the older."""
    breaks: tuple[Break, ...] = ()
    """Where a client that was written for the older version may now fail."""
    operations: tuple[str, ...] = ()
    """The ids of those that it reaches."""
    more_operations: int = 0
    """How many were left out of `operations`."""

    @property
    def sentence(self) -> str:
        return f"{self.subject}: {self.detail}"
