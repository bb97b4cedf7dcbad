"""Generic schemas, which `$dynamicRef` makes. Each set of bindings gives a model of its own."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeAlias

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.references import objects
from retinue.codegen.document.load.resolver import Target
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.read.keywords import Raw
from retinue.codegen.limits import GENERIC_INSTANCES

DYNAMIC_REFERENCES = ("$dynamicRef", "$recursiveRef")
Bindings: TypeAlias = dict[str, Target]
"""The schema that each dynamic anchor stands for. The `$recursiveAnchor` of older drafts has no name."""


class Generics:
    """Tracks the dynamic anchors that are in scope while a document's schemas are read."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.is_used = tree.mentions(*DYNAMIC_REFERENCES)
        self.bindings: Bindings = {}
        self.instances: dict[str, tuple[str, Bindings]] = {}
        """The location and the bindings of each model whose key is not just its location."""
        self._anchors: dict[str, Bindings] = {}
        self._used: dict[str, set[str]] = {}

    @contextmanager
    def bound(self, bindings: Bindings) -> Iterator[None]:
        """Bind the anchors that are still free: the outermost binding prevails."""
        outer, self.bindings = self.bindings, bindings | self.bindings
        try:
            yield
        finally:
            self.bindings = outer

    def declared(self, raw: Any, at: str) -> Bindings:
        """Return the anchors that come into scope with a schema.

        Strictly, only an `$id` starts a scope. Authors expect that of any schema with anchors in its `$defs`,
        or else all the components would share one.
        """
        if not isinstance(raw, dict) or raw.keys().isdisjoint(
            ("$id", "$defs", "$dynamicAnchor", "$recursiveAnchor")
        ):
            return {}
        return self._within(raw, at)

    def on_entry(self, raw: Any, at: str) -> Bindings:
        """Return the anchors that come into scope with a reference to a schema."""
        if not self.is_used:
            return {}
        resource = self._tree.resource_at(at)
        return self.declared(raw, at) | (self._within(resource[1], resource[0]) if resource else {})

    def resolve(self, raw: Raw, at: str, keyword: str) -> Target:
        """Return the target of one of the `DYNAMIC_REFERENCES`."""
        target = self._tree.resolve(raw[keyword], at)
        name = raw[keyword].partition("#")[2]
        # With no `$id`, "#" is strictly the whole document, which is no schema.
        is_dynamic = name in _anchor_names(target[1]) or not target[0]
        place, bound = self.bindings.get(name, target) if is_dynamic else target
        if isinstance(bound, dict) and bound.keys() == {"$dynamicAnchor", "$ref"}:
            return self._tree.resolve(bound["$ref"], place)
        return place, bound

    def key(self, raw: Any, at: str) -> str:
        """Return the key of the model that a schema is under the current bindings."""
        own = self.on_entry(raw, at)
        names = list(self._names_used(raw, at) & self.bindings.keys())
        for name in names:
            place, bound = self.bindings[name]
            names += [
                one for one in self._names_used(bound, place) if one in self.bindings and one not in names
            ]
        chosen = {
            name: self.bindings[name]
            for name in sorted(names)
            if self.bindings[name][0] != own.get(name, [None])[0]
        }
        if not chosen:
            return at
        key = " ".join([at, "of", *(place for place, _ in chosen.values())])
        if key not in self.instances and len(self.instances) >= GENERIC_INSTANCES:
            raise DocumentError(at, f"`$dynamicRef` gives over {GENERIC_INSTANCES:,} different schemas.")
        self.instances[key] = at, chosen
        return key

    def _within(self, raw: Any, at: str) -> Bindings:
        if at not in self._anchors:
            found = self._anchors[at] = {}
            inside = list(objects(raw, at, ""))
            for node, place, base in inside:
                if base == inside[0][2]:
                    for name in _anchor_names(node):
                        found.setdefault(name, (place, node))
        return self._anchors[at]

    def _names_used(self, raw: Any, at: str) -> set[str]:
        """Return the anchors that a schema asks for, itself or through any chain of references."""
        if at not in self._used:
            names = self._used[at] = set()
            reached = {at: raw}
            pending = [at]
            for start in pending:
                for node, place, _ in objects(reached[start], start, ""):
                    for keyword in ("$ref", *DYNAMIC_REFERENCES):
                        if not isinstance(ref := node.get(keyword), str):
                            continue
                        if keyword != "$ref":
                            names.add(ref.partition("#")[2])
                        with suppress(DocumentError):
                            target, value = self._tree.resolve(ref, place)
                            if target and target not in reached:
                                reached[target] = value
                                pending.append(target)
        return self._used[at]


def _anchor_names(raw: object) -> list[str]:
    if not isinstance(raw, dict):
        return []
    names = [raw.get("$dynamicAnchor"), "" if raw.get("$recursiveAnchor") is True else None]
    return [name for name in names if isinstance(name, str)]
