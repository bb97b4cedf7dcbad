"""Finds the name of a removed property in strings and keys, which no type ties to the API.

A name such as `full_name` counts wherever it stands. One such as `id` counts only where a library expects the
name of a field, and only in a file that is about the property's model.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct

from retinue.codegen.document.model.names import snake
from retinue.codegen.evolution.shapes import ApiShape, OperationShape
from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.members import Members
from retinue.services.sync.uses.modules import Modules
from retinue.services.sync.uses.removed import Doubt, RemovedProperties, RemovedProperty, every_shape
from retinue.services.sync.uses.sources import SourceFiles, language_of
from retinue.services.sync.uses.values import Place, Word

# Where the libraries for forms, tables and schemas take the names of fields
_FIELD_OPTIONS = frozenset(
    "name accessorKey accessor field dataIndex dataKey sortBy orderBy path include exclude".split()  # noqa: SIM905
)
_FIELD_FUNCTIONS = frozenset(
    """register unregister watch setValue getValue getValues setError clearErrors resetField setFocus trigger
    getFieldState getFieldProps getInputProps setFieldValue useField accessor getColumn itemgetter
    attrgetter""".split()  # noqa: SIM905
)
_FIELDS_OPTIONS = frozenset(("defaultValues", "initialValues", "values"))
_FIELDS_FUNCTIONS = frozenset("object strictObject looseObject extend shape pick omit reset".split())  # noqa: SIM905
_PATH_SEPARATOR = re.compile(r"[.\[\]]")
_MODEL_DEPTH = 2
"""How far down a property can be in what a file is about: in the items of a page, for example."""
_SHARED_FIELDS = 3
"""How many of a model's fields a file must name to be about it, if it uses nothing generated."""


class _Mention(Struct, frozen=True):
    text: str
    line: int
    how: Literal["field", "string", "identifier"]


class NameSearch:
    def __init__(
        self,
        members: Members,
        sources: SourceFiles,
        modules: Modules,
        removed: RemovedProperties,
        new: ApiShape,
    ) -> None:
        self._members = members
        self._sources = sources
        self._modules = modules
        self._removed = removed
        self._kept = {name for shape in every_shape(new) for name in shape.properties}
        self._by_name: dict[str, list[RemovedProperty]] = defaultdict(list)
        for one in removed.all:
            self._by_name[one.name].append(one)
        self._followed = {
            word for anchor, words in members.uses.items() if anchor.how == "touches" for word in words
        }

    def doubts(self, paths: Collection[str]) -> Iterator[Doubt]:
        any_name = re.compile("|".join(map(re.escape, self._by_name)).encode(errors="replace"))
        for path in paths:
            if any_name.search(self._sources.content(path)):
                yield from self._in_file(path)

    def _in_file(self, path: str) -> Iterator[Doubt]:
        mentions = list(_mentions(self._sources.program(path).body, language_of(path) == "typescript"))
        fields = {one.text for one in mentions if one.how == "field"}
        for mention in (one for one in mentions if one.text in self._by_name):
            name, place = mention.text, Place(path, mention.line)
            candidates, word = self._by_name[name], Word(name, place)
            is_one_word = "_" not in snake(name).strip("_")
            if mention.how != "field" and word in self._followed:
                # It is known what this stands for. A type checker sees an identifier, but maybe no string.
                if mention.how == "string":
                    used = (one for one in candidates if word in self._members.touching(one.shape))
                    yield from (Doubt(place, "use", one) for one in used)
            elif mention.how == "field" or not is_one_word:
                likely = [one for one in candidates if self._is_about(path, fields, one)]
                if not (likely or is_one_word or name in self._kept):
                    likely = candidates
                yield from (Doubt(place, "name", one) for one in likely)

    def _is_about(self, path: str, fields: set[str], removed: RemovedProperty) -> bool:
        if path in self._subjects:
            return removed in self._subjects[path]
        is_alike = len(fields & removed.owner.properties.keys()) >= _SHARED_FIELDS
        return is_alike or removed in self._subjects_of_importers.get(path, ())

    @cached_property
    def _subjects(self) -> dict[str, set[RemovedProperty]]:
        """For each file that uses the API, the removed properties of the models and operations it uses."""
        owners = {
            part: one for one in every_shape(self._members.snapshot) for part in one.properties.values()
        }
        found: dict[str, set[RemovedProperty]] = defaultdict(set)
        for anchor, words in self._members.uses.items():
            if isinstance(anchor.what, OperationShape):
                shapes = [shape for _, shape in anchor.what.parts()]
            else:
                shapes = [owners.get(anchor.what, anchor.what) if anchor.how == "touches" else anchor.what]
            inside = [one for shape in shapes for one in self._removed.inside(shape, _MODEL_DEPTH)]
            for path in {word.place.path for word in words}:
                found[path].update(inside)
        return found

    @cached_property
    def _subjects_of_importers(self) -> dict[str, set[RemovedProperty]]:
        found: dict[str, set[RemovedProperty]] = defaultdict(set)
        for importer, subjects in self._subjects.items():
            for node in s.walk(self._sources.program(importer).body) if subjects else ():
                if isinstance(node, s.Import) and (module := self._modules.resolve(importer, node.module)):
                    for origin in (module, *self._members.stars.origins(module, node.name)):
                        for path in self._modules.files.get(origin, ()):
                            found[path] |= subjects
        return found


def _mentions(body: s.Node, with_identifiers: bool) -> Iterator[_Mention]:
    """Yield the strings and keys of a file, and if asked, the members that it reads."""
    keywords = set()
    for node in s.walk(body):
        match node:
            case s.StringExpr():
                yield _Mention(node.value, node.line, "string")
            case s.MemberExpr() if node.is_quoted or with_identifiers:
                yield _Mention(node.name, node.line, "string" if node.is_quoted else "identifier")
            case s.CallExpr():
                keywords.add(node.keywords)
                name = getattr(node.callee, "text", None) or getattr(node.callee, "name", "")
                if name in _FIELD_FUNCTIONS and node.arguments:
                    yield from _field_strings(node.arguments[0])
                elif name in _FIELDS_FUNCTIONS:
                    yield from _field_keys(s.Either(node.arguments))
            case s.Record():
                for entry in node.entries:
                    if node not in keywords:
                        yield _Mention(entry.name, entry.line, "identifier" if with_identifiers else "string")
                    if entry.name in _FIELD_OPTIONS:
                        yield from _field_strings(entry.value)
                    elif entry.name in _FIELDS_OPTIONS:
                        yield from _field_keys(entry.value)


def _field_strings(node: s.Node) -> Iterator[_Mention]:
    """Yield the steps of the paths, such as `owner.name`, that an expression spells."""
    for one in _alternatives(node):
        if isinstance(one, s.StringExpr):
            yield from (_Mention(step, one.line, "field") for step in _PATH_SEPARATOR.split(one.value))


def _field_keys(node: s.Node) -> Iterator[_Mention]:
    for one in _alternatives(node):
        if isinstance(one, s.Record):
            yield from (_Mention(entry.name, entry.line, "field") for entry in one.entries)
    yield from _field_strings(node)


def _alternatives(node: s.Node) -> Iterator[s.Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, s.Either | s.Block | s.Typed):
            pending += s.parts_of(node)
        else:
            yield node
