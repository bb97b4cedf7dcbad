"""Chooses a list's columns, and the value and label of its items."""

import re
from itertools import islice
from typing import Any

from msgspec import Struct

from retinue.codegen.authoring import (
    Array,
    Boolean,
    Checked,
    Document,
    Enum,
    ItemList,
    NotSupported,
    Number,
    Ref,
    Schema,
    String,
    Union,
    fields_of,
    find_field,
    snake,
    suggest,
)
from retinue.codegen.generators.react_table.limits import TABLE_COLUMNS, TABLE_FIELDS
from retinue.codegen.generators.react_ui import humanize

# These match names in snake_case, and the earlier ones win.
_IDENTIFIERS = ("id", "uuid", "uid", "guid", "sid", "key", "code", "slug", "sku")
_NAMES = ("name", "username", "user_name", "login", "email")
_LABELS = ("display_name", "full_name", "name", "title", "label", "subject", *_NAMES[1:])
_SECRET = re.compile("(.*_)?(password|secret|token|(api|private)_key)")


class ListLayout(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings for one operation's table and select."""

    columns: tuple[str, ...] = ()
    """The properties that the table shows, in this order."""
    headers: dict[str, str] = {}
    value: str = ""
    """The path in an item to what the select gives, such as `id`."""
    label: str = ""
    """The path in an item to what the select shows, such as `owner.name`."""


class Columns:
    """The properties of a list's rows. A list of scalars has rows with the one property `value`."""

    def __init__(self, document: Document, listing: ItemList, layout: ListLayout) -> None:
        self._document, self._layout = document, layout
        self._item, self._fields = listing.item, fields_of(document, listing.item)
        self.inner = ["node"] if listing.items[-1:] == ("edges",) and "node" in self._fields else []
        """Where an item has its row."""
        if self.inner:
            self._item = self._fields["node"]
        fields = fields_of(document, self._item)
        self._fields = {name: part for name, part in fields.items() if not document.is_write_only(part)}
        if self._is_scalar(self._item):
            self._fields = {"value": self._item}
        if not self._fields:
            raise NotSupported("Its items have no known properties.")
        self.value = self._given("value") or self._likely_value()
        """The keys of what identifies a row, or none."""
        self.labels = [label] if (label := self._given("label")) else self._named(*_LABELS)[:3]
        """The keys of what may name a row, the best first."""

    def of_table(self) -> dict[str, Any]:
        """Return a table's settings. Raises `ValueError` if the layout names an unknown property."""
        layout = self._layout
        for setting in ("columns", "headers"):
            for name in getattr(layout, setting):
                if name not in self._fields:
                    hint = suggest(name, self._fields)
                    raise ValueError(f"The enrichment `{setting}` names no property `{name}`. {hint}")
        shown = list(dict.fromkeys(layout.columns)) or self._likely_columns()
        known = dict.fromkeys([*islice(self._fields, TABLE_FIELDS), *shown, *layout.headers])
        return {
            "headers": {name: self._header(name) for name in known},
            "columns": shown,
            "times": [name for name in known if self._has_format(name, "date-time")],
        }

    def _header(self, name: str) -> str:
        notes = self._fields[name].notes
        return self._layout.headers.get(name, (notes and notes.title) or humanize(name))

    def _likely_columns(self) -> list[str]:
        """Return the first properties that fit a cell, always with the value and the label."""
        plain = [name for name in self._fields if name != "__typename" and not self._is_secret(name)]
        fitting = [name for name in plain if self._is_scalar(self._fields[name], or_list=True)]
        first = [keys[0] for keys in (self.value, *self.labels[:1]) if keys]
        chosen = list(dict.fromkeys([*first, *(fitting or plain)]))[:TABLE_COLUMNS]
        return [name for name in self._fields if name in chosen]

    def _likely_value(self) -> list[str]:
        """Return an identifier, or else a name. One such as `shop_id` counts only in the model `Shop`."""
        own = (
            f"{self._document.models[self._item.target].name.snake}_id" if isinstance(self._item, Ref) else ""
        )
        # Beside a `name`, as in a setting, a `value` is what the item holds.
        option = ["value"] if self._fields.keys() == {"value"} or "label" in self._fields else []
        return next(iter(self._named("id", own or "id", *_IDENTIFIERS, *option, *_NAMES)), [])

    def _named(self, *names: str) -> list[list[str]]:
        """Return the keys of the scalar properties that have these names, in that order."""
        by_name = {snake(name): name for name in reversed(self._fields)}
        found = (by_name[name] for name in names if name in by_name)
        return [[name] for name in found if self._is_scalar(self._fields[name]) and not self._is_secret(name)]

    def _given(self, setting: str) -> list[str]:
        if not (path := getattr(self._layout, setting)):
            return []
        keys, schema = find_field(self._document, self._item, path, setting)
        if not self._is_scalar(schema):
            raise ValueError(f"The enrichment `{setting}` names `{path}`, which is not a string or a number.")
        return list(keys)

    def _is_scalar(self, schema: Schema, *, or_list: bool = False) -> bool:
        return all(
            isinstance(one, String | Number | Boolean | Enum | Ref | Union | Checked)
            or (or_list and isinstance(one, Array) and self._is_scalar(one.items))
            for one in self._document.unfolded(schema)
        )

    def _is_secret(self, name: str) -> bool:
        return bool(_SECRET.fullmatch(snake(name))) or self._has_format(name, "password")

    def _has_format(self, name: str, wanted: str) -> bool:
        parts = self._document.unfolded(self._fields[name])
        return any(isinstance(one, String) and one.format == wanted for one in parts)
