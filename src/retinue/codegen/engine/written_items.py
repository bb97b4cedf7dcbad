"""The items of an OpenAPI document as they are written, broken or not, and what each refers to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from msgspec import Struct

from retinue.codegen.document.issues import DocumentError, child
from retinue.codegen.document.load.outline import METHODS
from retinue.codegen.document.load.references import NAME_MAPS, holds_data, is_reference
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.read.grouping import TagTree
from retinue.codegen.engine.selection import Unread

Part: TypeAlias = tuple[str, object]
"""A location, and what is written there."""


class WrittenItem(Struct, frozen=True):
    unread: Unread
    parts: list[Part]
    """The item itself, and then what it takes from its path item."""

    @property
    def at(self) -> str:
        return self.parts[0][0]


def written_items(tree: Tree) -> Iterator[WrittenItem]:
    schemas = _table(_table(tree.api.get("components")).get("schemas"))
    section = tree.locate(schemas, "/components/schemas")
    for name, node in schemas.items():
        yield WrittenItem(Unread(name=name), [(child(section, name), node)])
    tag_tree = TagTree(tree.api)
    for key in ("paths", "webhooks"):
        for path, node in _table(tree.api.get(key)).items():
            if key == "webhooks" or not path.startswith("x-"):
                yield from _operations(tree, tag_tree, path, node, child(f"/{key}", path))


def _operations(tree: Tree, tag_tree: TagTree, path: str, node: object, at: str) -> Iterator[WrittenItem]:
    path_item, at = _followed(tree, node, at)
    if path_item is None:
        yield WrittenItem(Unread(path=path), [(at, node)])
        return
    shared = [(f"{at}/{key}", path_item[key]) for key in ("parameters", "servers") if key in path_item]
    written = [(method, path_item.get(method), f"{at}/{method}") for method in METHODS]
    for method, one in _table(path_item.get("additionalOperations")).items():
        written.append((method.lower(), one, child(f"{at}/additionalOperations", method)))
    for method, one, one_at in written:
        if one is not None:
            raw, place = _followed(tree, one, one_at)
            listed = (raw or {}).get("tags")
            tags = tuple(map(str, listed)) if isinstance(listed, list) else ()
            tags += tuple(parent for tag in tags for parent in tag_tree.ancestors(tag))
            unread = Unread(method=method, path=path, tags=None if raw is None else tags)
            yield WrittenItem(unread, [(place, one if raw is None else raw), *shared])


def _followed(tree: Tree, node: object, at: str) -> tuple[dict[str, Any] | None, str]:
    """Return the object that a node is or refers to, or None if it is broken, with its location."""
    with suppress(DocumentError):
        found, place = tree.follow(node, at)
        if found is None or isinstance(found, dict):
            return found or {}, tree.locate(found, place)
    return None, tree.locate(node, at)


def _table(node: object) -> dict[str, Any]:
    return node if isinstance(node, dict) else {}


class Reach:
    """Follows references from items. It passes no part twice, even in separate calls."""

    def __init__(self, tree: Tree, items: Iterable[WrittenItem]) -> None:
        self._tree = tree
        self._seen: set[str] = set()
        self._seen_parents: set[str] = set()
        self._components = {one.unread.name: one.parts[0] for one in items if one.unread.name}
        self._subtypes: dict[str, list[Part]] = defaultdict(list)
        for at, node in self._components.values():
            parents = _table(node).get("allOf")
            for parent in parents if isinstance(parents, list) else ():
                for target, _ in self._target(_table(parent).get("$ref"), at):
                    self._subtypes[target].append((at, node))

    def of(self, items: Iterable[WrittenItem]) -> Iterator[str]:
        """Yield the locations of the items, and of all that they lead to."""
        pending = [part for item in items for part in item.parts]
        pending += [one for part in pending for one in self._selected_by(part)]
        while pending:
            at, node = pending.pop()
            if at not in self._seen:
                self._seen.add(at)
                yield at
                pending += self._mentioned(node, at)

    def _mentioned(self, root: object, root_at: str) -> Iterator[Part]:
        """Yield what a part refers to, and what was moved into it from elsewhere."""
        pending = [(root, root_at, False)]
        while pending:
            node, at, keys_are_names = pending.pop()
            if node is not root and (origin := self._tree.locate(node, at)) != at:
                yield origin, None
                at = origin
            if isinstance(node, list):
                pending += [(one, f"{at}/{index}", False) for index, one in enumerate(node)]
            elif isinstance(node, dict):
                yield from self._references(node, at)
                pending += [
                    (value, child(at, key), not keys_are_names and key in NAME_MAPS)
                    for key, value in node.items()
                    if isinstance(value, dict | list) and (keys_are_names or not holds_data(key, value))
                ]

    def _references(self, node: dict[str, Any], at: str) -> Iterator[Part]:
        for target in self._target(node.get("$ref") or node.get("$dynamicRef"), at):
            yield target
            if not at.rpartition("/")[0].endswith("/allOf"):  # a subtype does not need its siblings
                yield from self._selected_by(target)
        discriminator = _table(node.get("discriminator"))
        for mapped in (*_table(discriminator.get("mapping")).values(), discriminator.get("defaultMapping")):
            if isinstance(mapped, str) and is_reference(mapped):
                yield from self._target(mapped, at)
            elif isinstance(mapped, str) and mapped in self._components:
                yield self._components[mapped]

    def _selected_by(self, parent: Part) -> Iterator[Part]:
        """Yield the subtypes of a schema with a discriminator, for which it stands."""
        pending = [parent[0]] if "discriminator" in _table(parent[1]) else []
        while pending:
            if (at := pending.pop()) not in self._seen_parents:
                self._seen_parents.add(at)
                yield from self._subtypes[at]
                pending += [subtype for subtype, _ in self._subtypes[at]]

    def _target(self, reference: object, at: str) -> list[Part]:
        with suppress(DocumentError):
            if isinstance(reference, str):
                return [self._tree.resolve(reference, at)]
        return []
