"""What is wrong with a document, and where.

A location is a JSON pointer into the user's file, such as `/components/schemas/Pet`. In any other file it
follows that file's name and a `#`, as in `common.yaml#/Pet`.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

Level: TypeAlias = Literal["error", "warning", "info"]
TOP = "the document"
"""What a message calls the empty location."""


class Issue(Struct, frozen=True, order=True, omit_defaults=True):
    """An error loses an item. A warning is a keyword that is not enforced, or was read leniently."""

    level: Level
    location: str
    message: str
    traceback: str = ""
    """Where a generator raised."""


class DocumentError(Exception):
    """The item that is being read is broken. If that is the whole document, nothing is generated."""

    def __init__(self, location: str, message: str) -> None:
        super().__init__(location, message)
        self.issue = Issue("error", location, message)


def child(location: str, key: str | int) -> str:
    return f"{location}/{str(key).replace('~', '~0').replace('/', '~1')}"
