"""The user's own names and types for what a document describes."""

from msgspec import Struct


class Names(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """New names by old ones. A key between slashes is a pattern, and its value a replacement."""

    operations: dict[str, str] = {}
    groups: dict[str, str] = {}
    models: dict[str, str] = {}
    fields: dict[str, str] = {}
    untagged: str = ""
    """The one group of all operations without a tag. By default they are grouped by path."""


class OwnType(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A type of the user's, in each language that has one."""

    python: str = ""
    typescript: str = ""
    zod: str = ""
    kotlin: str = ""


class OwnTypes(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The user's types, by the format or the model that they replace."""

    formats: dict[str, OwnType] = {}
    models: dict[str, OwnType] = {}
