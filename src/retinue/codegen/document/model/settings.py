"""The user's own names, types and call settings for what a document describes."""

from typing import Literal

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
    valibot: str = ""

    @property
    def is_in_typescript(self) -> bool:
        """Whether it has a type or a schema for TypeScript."""
        return bool(self.typescript or self.zod or self.valibot)


class OwnTypes(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The user's types, by the format or the model that they replace."""

    formats: dict[str, OwnType] = {}
    models: dict[str, OwnType] = {}


class CallSettings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the user or a vendor's extension says about calling an operation. The rest is detected."""

    paging: Literal["", "none", "cursor", "url", "link", "offset", "page"] = ""
    page_param: str = ""
    items: str = ""
    next_page: str = ""
    item_cursor: str = ""
    has_next: str = ""
    total_pages: str = ""
    first_page: int | None = None
    repeatable: bool | None = None
    idempotency_header: str = ""
    stream_param: str = ""


NO_CALL_SETTINGS = CallSettings()
