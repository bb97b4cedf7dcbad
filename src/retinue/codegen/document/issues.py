"""Problems in a document, and their locations.

A location is a JSON pointer into the user's file, such as `/components/schemas/Pet`. In any other file it
follows that file's name and a `#`, as in `common.yaml#/Pet`.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

Level: TypeAlias = Literal["error", "warning", "info"]
TOP = "the document"
"""The name that messages use for the empty location."""


class Issue(Struct, frozen=True, order=True, omit_defaults=True):
    """A problem in a document or a generator.

    An error means that an item was left out. A warning means that a keyword is not enforced, or was read
    leniently.
    """

    level: Level
    location: str
    message: str
    traceback: str = ""
    """The traceback, if a generator raised an exception."""


class DocumentError(Exception):
    """Raised when the item being read is broken. If that is the whole document, nothing is generated."""

    def __init__(self, location: str, message: str) -> None:
        super().__init__(location, message)
        self.issue = Issue("error", location, message)


def child(location: str, key: str | int) -> str:
    """Return the location of `key` below `location`, escaped as a JSON pointer."""
    return f"{location}/{str(key).replace('~', '~0').replace('/', '~1')}"
