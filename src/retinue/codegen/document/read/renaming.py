"""The tables of the `names` setting, and what they do to models and fields."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.names import pascal
from retinue.codegen.document.model.schemas import Object
from retinue.codegen.document.read.arrangement import ModelEntry
from retinue.codegen.document.read.sharing import all_schemas
from retinue.core.errors import suggest


class Rename(NamedTuple):
    """An entry of a table, as it applies to one item."""

    setting: str
    template: str
    match: re.Match[str] | None
    at: str

    def expand(self, template: str | None = None) -> str:
        """Return the new name, or the part of it that `template` stands for."""
        text = self.template if template is None else template
        try:
            text = self.match.expand(text) if self.match else text
        except (re.error, IndexError) as error:
            raise DocumentError(self.at, f"{self.setting} has a bad replacement: {error}.") from None
        if not pascal(text):
            raise DocumentError(self.at, f"{self.setting} gives {text!r}, which has no letter or digit.")
        return text


class WantedName(NamedTuple):
    """A name that an item wants, with the entry that gave it, if one did."""

    name: str
    item: str
    rename: Rename | None


def refuse_collisions(wanted: Iterable[WantedName], hint: str = "") -> None:
    """Raise `DocumentError` if a rename gives an item the name of another."""
    owners: dict[str, WantedName] = {}
    for one in wanted:
        other = owners.setdefault(pascal(one.name).casefold(), one)
        if other is not one and (rename := one.rename or other.rename):
            problem = f"{rename.setting} would give `{other.item}` and `{one.item}` one name, `{one.name}`."
            raise DocumentError(rename.at, f"{problem} {hint}".rstrip())


class Renames:
    """One table of renames. The order of its entries does not matter."""

    def __init__(self, kind: str, table: Mapping[str, str]) -> None:
        self._kind, self._table = kind, table
        self._patterns = sorted(key for key in table if len(key) > 2 and key[0] == key[-1] == "/")
        self._unused = set(table)
        self._seen: set[str] = set()

    def find(self, at: str, spellings: list[str], subject: str | None, path: str = "") -> Rename | None:
        """Return the entry for the first of `spellings` that has one, or else the pattern for `subject`."""
        if not self._table:
            return None
        self._seen.update(spellings)
        named = [key for key in spellings if key in self._table]
        matches = {key: self._match(key, subject, path) for key in self._patterns if subject is not None}
        fitting = [key for key, match in matches.items() if match]
        self._unused.difference_update(named, fitting)
        if not named and len(fitting) > 1:
            both = " and ".join(map(self._setting, fitting[:2]))
            raise DocumentError(at, f"{both} both match `{subject}`. Narrow one, or rename it singly.")
        key = next(iter(named or fitting), None)
        return None if key is None else Rename(self._setting(key), self._table[key], matches.get(key), at)

    def refuse_unused(self) -> None:
        for key in sorted(self._unused):
            hint = "A pattern must match a whole name." if key in self._patterns else suggest(key, self._seen)
            raise DocumentError("", f"{self._setting(key)} matches no {self._kind}. {hint:.200}".rstrip())

    def _match(self, key: str, subject: str, path: str) -> re.Match[str] | None:
        try:
            return re.fullmatch(key[1:-1].replace("{path}", re.sub(r"\W", "_", path)), subject)
        except (re.error, OverflowError) as error:
            raise DocumentError("", f"{self._setting(key)} is not a valid pattern: {error}.") from None

    def _setting(self, key: str) -> str:
        return f"`names.{self._kind}s.'{key}'`"


class ModelRenames:
    """Renames models as they are found, so that the names which are derived from theirs follow."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self._table = table
        self._renames = Renames("model", table)
        self._applied: dict[str, Rename] = {}
        self._failure: DocumentError | None = None

    def apply(self, key: str, entry: ModelEntry) -> ModelEntry:
        if not self._table:
            return entry
        own = [entry.item] if entry.precedence < 2 else []
        try:
            rename = self._renames.find(
                entry.at, [*own, pascal(entry.candidates[0])], own[0] if own else None
            )
            if rename:
                self._applied[key] = rename
                return replace(entry, candidates=[rename.expand()])
        except DocumentError as error:  # raised here, it would only prune the operation that is being read
            self._failure = self._failure or error
        return entry

    def check(self, entries: Mapping[str, ModelEntry]) -> None:
        """Raise `DocumentError` for an entry that is invalid, matches nothing or collides."""
        if self._failure:
            raise self._failure
        self._renames.refuse_unused()
        if self._applied:
            refuse_collisions(
                WantedName(entry.candidates[0], entry.item, self._applied.get(key))
                for key, entry in entries.items()
                if not key.startswith("Part ")  # A part may have the same first candidate as its model.
            )


def rename_fields(document: Document, table: Mapping[str, str]) -> Document:
    """Return the document with its `renamed_fields`. A property is renamed where it is declared."""
    renames = Renames("field", table)
    owners: dict[tuple[str, str], list[str]] = {}
    for model in document.models.values():
        for record in document.objects(model.schema):
            for declaring in document.lineage(record):
                for name, part in declaring.properties.items():
                    words = [model.name.pascal] if model.tag else [model.item, model.name.pascal]
                    owners.setdefault((part.at, name), []).extend(f"{word}.{name}" for word in words)
    parameters = {
        document.models[key].schema for one in document.operations for key in one.parameter_models.values()
    }
    schemas = all_schemas(model.schema for model in document.models.values())
    records = [one for one in schemas if isinstance(one, Object) and one not in parameters]
    found: dict[tuple[str, str], Rename] = {}
    for place in dict.fromkeys((part.at, name) for one in records for name, part in one.properties.items()):
        if rename := renames.find(place[0], [*owners.get(place, ()), place[1]], place[1]):
            found[place] = rename
    renames.refuse_unused()
    for record in records:
        applied = {
            name: found[part.at, name]
            for one in reversed(document.lineage(record))
            for name, part in one.properties.items()
            if (part.at, name) in found
        }
        if applied:
            refuse_collisions(
                WantedName(applied[name].expand() if name in applied else name, name, applied.get(name))
                for name in document.properties(record)
            )
    return replace(document, renamed_fields={place: rename.expand() for place, rename in found.items()})
