"""Telling the issues of what was generated from those of the rest of the document."""

from collections.abc import Iterable, Iterator

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.schemas import Array, Checked, Has, Object, Ref, Schema, Union
from retinue.codegen.engine.generation import BuildQueue
from retinue.codegen.engine.selection import Unread
from retinue.codegen.engine.written_items import Reach, WrittenItem, written_items


def relevant_issues(issues: list[Issue], generation: BuildQueue) -> list[Issue]:
    """Return the issues without those that lie only in items which the output lacks.

    A broken item that no generator selects is recorded as skipped. An issue that belongs to no item stays.
    """
    document = generation.document
    used = _Places(generation.covered)
    outside = [one for one in issues if not used.hold(one.location)]
    is_filtered = generation.settings.include or generation.settings.skip
    # Without filters, a few spare notes are not worth reading the document again.
    matters = any(is_filtered or one.level != "info" for one in outside)
    if not (matters or document.pruned_components or document.pruned_operations):
        return issues
    doubtful = {one.location for one in outside}
    unused = (_unused_in_graphql if document.is_graphql else _unused_in_openapi)(doubtful, generation)
    return [one for one in issues if one.location not in unused]


class _Places:
    """A set of locations, each with all that lies inside it."""

    def __init__(self, locations: Iterable[str]) -> None:
        self._locations = set(locations) - {""}

    def hold(self, location: str) -> bool:
        return not self._locations.isdisjoint(_lineage(location))

    def touching(self, locations: set[str]) -> set[str]:
        """Return those of `locations` that lie in a place or around one."""
        around = {outer for place in self._locations for outer in _lineage(place)}
        return {one for one in locations if one in around or self.hold(one)}


def _lineage(location: str) -> Iterator[str]:
    """Yield a location, and each one around it in its file."""
    while location:
        yield location
        location = "" if location.endswith("#") else location.rpartition("/")[0]


def _unused_in_openapi(locations: set[str], generation: BuildQueue) -> set[str]:
    """Follow the references as written, since the model has lost those of merged and broken parts."""
    document = generation.document
    assert document.sources
    tree = Tree(document.sources)
    items = list(written_items(tree))
    reach = Reach(tree, items)
    broken_models, broken_routes = set(document.pruned_components), set(document.pruned_operations)
    read = {one.at for one in document.components} | {one.at for one in document.operations}
    wanted, others = list[WrittenItem](), list[WrittenItem]()
    for item in items:
        if item.unread.label in (broken_models if item.unread.name else broken_routes):
            is_wanted = generation.settle(item.unread) or item.at in generation.covered
        else:
            is_wanted = item.at in generation.covered or item.at not in read
        (wanted if is_wanted else others).append(item)
    if not (locations and others):
        return set()
    locations = locations - _Places([*generation.covered, *reach.of(wanted)]).touching(locations)
    # What lies in another file is found only by following the references of the rest.
    rest = _Places(at for item in others for at, _ in item.parts)
    if not all(map(rest.hold, locations)):
        rest = _Places(reach.of(others))
    return set(filter(rest.hold, locations))


def _unused_in_graphql(locations: set[str], generation: BuildQueue) -> set[str]:
    """A type may be spread over several files, so locations are compared without their files."""
    document = generation.document
    routes = (route.partition(" ") for route in document.pruned_operations)
    broken = [Unread(method=kind.lower(), path=name, tags=(kind.title(),)) for kind, _, name in routes]
    wanted_fields = {one.path for one in broken if generation.settle(one)}
    used = _Places(map(_pointer, [*generation.covered, *_reached_models(document, generation.covered)]))
    types = _Places(_pointer(one.at) for one in document.components)
    pointers = set(map(_pointer, locations))
    unused = set(filter(types.hold, pointers - used.touching(pointers)))
    return {
        one
        for one in locations
        if _pointer(one) in unused and wanted_fields.isdisjoint(_pointer(one).split("/")[2:3])
    }


def _pointer(location: str) -> str:
    return location.rpartition("#")[2]


def _reached_models(document: Document, roots: set[str]) -> Iterator[str]:
    """Yield the locations of the models that those at `roots` lead to."""
    pending: list[Schema | Has | None] = [one.schema for one in document.models.values() if one.at in roots]
    seen = set()
    while pending:
        if (schema := pending.pop()) in seen:
            continue
        seen.add(schema)
        match schema:
            case Ref():
                yield document.models[schema.target].at
                pending.append(document.models[schema.target].schema)
            case Array():
                pending.append(schema.items)
            case Object():
                pending += [*schema.properties.values(), schema.base]
            case Union():
                pending += schema.members
            case Checked():
                pending.append(schema.schema)
