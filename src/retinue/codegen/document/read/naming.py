"""Naming operations and their groups."""

from collections.abc import Mapping

from msgspec import Struct

from retinue.codegen.document.model.names import Name, Namespace
from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.read.keywords import Raw


class Unnamed(Struct, frozen=True):
    """What an operation's names are made from."""

    at: str
    identifier: str
    method: str
    path: str
    tags: tuple[str, ...]
    webhook: bool = False


class Naming(Struct, frozen=True):
    """An operation's names. Each field is the one of `Operation`."""

    name: Name
    member: Name
    tag: Name
    parents: tuple[Name, ...]
    tags: tuple[str, ...]


def name_operations(found: Mapping[str, Unnamed], api: Raw, settings: Names) -> dict[str, Naming]:
    """Return the names of a document's operations, by key."""
    names = Namespace("Operation").settle({key: _candidates(one) for key, one in found.items()})
    groups = {key: one.tags[0] if one.tags else "default" for key, one in found.items()}
    tags = Namespace("Tag").settle({group: [group] for group in groups.values()})
    return {
        key: Naming(names[key], names[key], tags[groups[key]], (), one.tags) for key, one in found.items()
    }


def _candidates(found: Unnamed) -> list[str]:
    by_route = f"{found.method} {found.path.replace('{', ' by ')}"
    if not (identifier := found.identifier):
        return [by_route]
    return [identifier, f"{identifier} {found.method}", f"{identifier} {by_route}"]
