"""What the editors of all formats have in common."""

from typing import Any, Protocol

from msgspec import Struct

Keys = tuple[str, ...]


class UneditableError(Exception):
    """A text cannot be edited. The error quotes none of the text's values."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause


class InsertionContext(Struct, frozen=True):
    """What a removal needs to know to restore the text exactly as it was before an addition."""

    made: int = 0
    """How many of the tables around the entry were made for it, from the inside out."""
    padding: str = ""
    """The white space in the empty braces that were filled."""


class SettingsEditor(Protocol):
    """An editor of one text. Each edit returns a new text that differs only at `keys`.

    Any method may raise `UneditableError`.
    """

    @property
    def data(self) -> dict[str, Any]: ...

    def line_of(self, keys: Keys) -> int: ...

    def add(self, keys: Keys, value: Any) -> tuple[str, InsertionContext]: ...

    def replace(self, keys: Keys, value: Any) -> str: ...

    def remove(self, keys: Keys, origin: InsertionContext) -> str: ...


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def newline_of(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def nested(keys: Keys, value: Any) -> Any:
    return {keys[0]: nested(keys[1:], value)} if keys else value
