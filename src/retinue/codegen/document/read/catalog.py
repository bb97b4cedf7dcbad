"""Collecting every schema that gets a name, and merging those that are not broken."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from retinue.codegen.document.graph import dependants, is_cycle, strongly_connected_components
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.schemas import Anything, Ref, Schema, Selection, Union
from retinue.codegen.document.read.arrangement import ModelEntry
from retinue.codegen.document.read.circularity import (
    break_inheritance_cycle,
    same_value_targets,
    with_parents,
)
from retinue.codegen.document.read.merging import Merger
from retinue.codegen.document.read.renaming import ModelRenames
from retinue.codegen.document.read.schemas import SchemaReader
from retinue.codegen.document.read.sharing import name_closed_bases, name_repeated_parts
from retinue.codegen.document.read.views import Views

_STRUCTURE = {"components", "schemas", "definitions", "$defs", "properties", "paths", "content", "schema", ""}
_RENAMED = {"items": "item", "responses": "response", "requestBody": "body", "additionalProperties": "value"}


class ModelCatalog:
    """The named schemas of one document, as drafts, with the references between them."""

    def __init__(self, reader: SchemaReader, issues: list[Issue], renames: ModelRenames) -> None:
        self.renames = renames
        self.reader = reader
        self.entries: dict[str, ModelEntry] = {}
        self.pruned: dict[str, str] = {}
        """The key of each pruned model, mapped to the key of the broken model that caused it."""
        self._issues = issues
        self._drafts: dict[str, Schema] = {}
        self._references: dict[str, list[str]] = {}
        self._broken: list[str] = []
        self._with_unenforced: list[str] = []
        self._one_way: list[str] = []

    def add(self, key: str, entry: ModelEntry, read: Callable[[], Schema]) -> str:
        """Add the schema that `read` returns under `key`, unless the key is known. Return the key."""
        if key not in self.entries:
            # The name of a generic model's instance is made of names that are renamed already.
            self.entries[key] = (
                entry if key in self.reader.generics.instances else self.renames.apply(key, entry)
            )
            self._references[key] = self.reader.references = []
            unenforced, one_way = self.reader.keywords.unenforced_count, self.reader.one_way_count
            try:
                self._drafts[key] = read()
                if self.reader.keywords.unenforced_count > unenforced:
                    self._with_unenforced.append(key)
                if self.reader.one_way_count > one_way:
                    self._one_way.append(key)
            except DocumentError as error:
                self._mark_broken(key, error.issue)
        return key

    def add_schema(self, entry: ModelEntry, raw: object) -> str:
        return self.add(entry.at, entry, lambda: self.reader.read_model(raw, entry.at, {}))

    def add_targets(self) -> dict[str, object]:
        """Add a model for every other target of a reference, named after its location.

        Return those schemas by location, apart from the instances of generic ones.
        """
        reader, added = self.reader, {}
        while missing := {key: raw for key, raw in reader.targets.items() if key not in self.entries}:
            for key, raw in missing.items():
                at, bindings = reader.generics.instances.get(key, (key, {}))
                candidates = self._candidates(at)
                if bindings:
                    arguments = " and ".join(self._argument_name(*one) for one in bindings.values())
                    candidates = [f"{candidate} of {arguments}" for candidate in candidates]
                else:
                    added[at] = raw
                self.add(
                    key,
                    ModelEntry(at, candidates[0], candidates, 1),
                    partial(reader.read_model, raw, at, bindings),
                )
        return added

    def add_subtypes(self, parents: Iterable[tuple[str, list[str], Selection]]) -> None:
        """Make each parent the union of its subtypes, which then extend a base that has its own schema."""
        unions = {key: (subtypes, selection) for key, subtypes, selection in parents}
        bases = {key: f"Base {key}" for key in unions}
        for subtype in {subtype for subtypes, _ in unions.values() for subtype in subtypes}:
            self._drafts[subtype] = with_parents(self._drafts[subtype], bases, self._references[subtype])
        for key, (subtypes, selection) in unions.items():
            entry, base, own = self.entries[key], bases[key], self._drafts[key]
            self.entries[base] = replace(
                entry, candidates=[f"{one} Base" for one in entry.candidates], precedence=1
            )
            self._drafts[base], self._references[base] = own, self._references[key]
            self._references[key] = [*subtypes, base]
            members = tuple(Ref(entry.at, False, None, target) for target in self._references[key])
            self._drafts[key] = Union(entry.at, own.nullable, own.notes, members, False, None, selection)
            self.reader.targets |= dict.fromkeys(self._references[key])
            for keys in (self._one_way, self._broken):
                keys += [base] if key in keys else []

    def lenient(self) -> frozenset[str]:
        """Return the targets of references that hold, or lead to, a keyword that is not enforced."""
        return frozenset(
            dependants(self._references, self._with_unenforced).keys() & self.reader.targets.keys()
        )

    def merge(self) -> Views:
        """Prune broken models and merge the rest. The result has no request or response views yet."""
        order = self._order_for_merging()
        self.pruned = dependants(self._references, sorted(self._broken))
        reader, order = self.reader, [key for key in order if key not in self.pruned]
        merger = Merger(reader.finished, self._references, self._issues, reader.size)
        for key in order:
            merger.add(key, self._drafts[key])
        schemas = {key: merger.final(key) for key in order}
        parts = name_closed_bases(self.entries, schemas, self._references, merger.final_closed_bases())
        parts += name_repeated_parts(self.entries, schemas, self._references, reader.finished)
        one_way = [*self._one_way, *parts] if self._one_way else []
        return Views(self.entries, schemas, self._references, [*reader.targets, *parts], one_way)

    def _candidates(self, at: str) -> Sequence[str]:
        return self.entries[at].candidates if at in self.entries else _name_candidates(at)

    def _argument_name(self, at: str, raw: object) -> str:
        """Return a name for what a dynamic anchor is bound to, which is mostly a reference."""
        if isinstance(raw, dict) and "$ref" in raw and "/$defs/" in at:
            with suppress(DocumentError):
                at = self.reader.tree.resolve(raw["$ref"], at)[0]
        return self._candidates(at)[0]

    def _mark_broken(self, key: str, issue: Issue) -> None:
        self._issues.append(issue)
        self._broken.append(key)
        self._drafts[key], self._references[key] = Anything(key), []

    def _order_for_merging(self) -> list[str]:
        """Return the keys with each after those that it is merged from. Mark circular models as broken."""

        def find_cycles() -> tuple[list[list[str]], list[list[str]]]:
            edges = {key: list(same_value_targets(draft)) for key, draft in self._drafts.items()}
            groups = strongly_connected_components(edges)
            return groups, [group for group in groups if is_cycle(group, edges)]

        groups, circular = find_cycles()
        if circular:
            for group in circular:
                break_inheritance_cycle(group, self._drafts, self._references)
            groups, circular = find_cycles()
        for key in (key for group in circular for key in group):
            message = "This reference is circular: it leads back here without passing a property or an item."
            self._mark_broken(key, Issue("error", self.entries[key].at, message))
        return [key for group in groups for key in group]


def _name_candidates(at: str) -> list[str]:
    file, _, pointer = at.rpartition("#") if not at.startswith("/") else ("", "", at)
    stem = re.sub(r"\.\w+$", "", file.rpartition("/")[2])
    steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")]
    words = [
        _RENAMED.get(step, step) for step in steps if step not in _STRUCTURE and not re.match(r"\w+/", step)
    ]
    return [" ".join(words) or stem, " ".join([stem, *words]), " ".join([file, *steps])]
