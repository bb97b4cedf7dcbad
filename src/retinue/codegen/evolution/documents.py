"""Finding the user's GraphQL operations that the changes of a schema break."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Literal, TypeAlias, TypeVar

from graphql import language as ast

from retinue.codegen.document.graphql.definitions import Definition, DefinitionNode, location_of
from retinue.codegen.evolution.changes import BrokenOperation, Cause, Change
from retinue.codegen.evolution.findings import Difference
from retinue.codegen.evolution.shapes import ApiShape, OperationShape, SchemaShape, value_text

_Node = TypeVar("_Node")
_Role: TypeAlias = Literal["reads", "writes", "names"]
_Hit: TypeAlias = tuple[ast.Node, Change]
_Field: TypeAlias = SchemaShape | OperationShape
_HARMLESS = {
    "reads": ("required", "not_nullable", "tightened"),
    "writes": ("optional", "nullable", "loosened"),
}
_NOTHING = SchemaShape("nothing")


def broken_operations(
    old: ApiShape, found: Sequence[Difference], definitions: Sequence[Definition]
) -> list[BrokenOperation]:
    """Return the operations that use a part of `old` in a way that one of the changes breaks."""
    fragments = {one.name: one for one in definitions if one.kind == "fragment"}
    search = _Search(old, found, fragments)
    causes = {
        one: {Cause(*_place(location_of(node)), change.sentence) for node, change in search.hits(one.node)}
        for one in definitions
    }
    broken = []
    for operation in (one for one in definitions if one.kind != "fragment"):
        used = _closure(operation, lambda one: (fragments[name] for name in one.spreads if name in fragments))
        if own := sorted({cause for one in used for cause in causes[one]}):
            broken.append(
                BrokenOperation(*_place(operation.at), operation.name or operation.kind, tuple(own))
            )
    return sorted(broken)


def _place(location: str) -> tuple[str, int]:
    path, line, _ = location.rsplit(":", 2)
    return path, int(line)


def _closure(start: _Node, successors: Callable[[_Node], Iterable[_Node]]) -> set[_Node]:
    seen, pending = {start}, [start]
    while pending:
        new = set(successors(pending.pop())) - seen
        seen |= new
        pending += new
    return seen


class _Search:
    """Follows a document through the older snapshot, and meets the changes by their anchors."""

    def __init__(
        self, old: ApiShape, found: Sequence[Difference], fragments: Mapping[str, Definition]
    ) -> None:
        self._old, self._fragments = old, fragments
        self._anchored: dict[tuple[str, _Field], list[tuple[str, Change]]] = defaultdict(list)
        for difference in found:
            for anchor in difference.anchors:
                self._anchored[anchor.how, anchor.what].append((anchor.word, difference.change))
        self._roots: dict[str, dict[str, _Field]] = defaultdict(dict)
        """The root fields, by the kind of their operations and by the location of their type."""
        for one in old.compared_operations:
            self._roots[one.method][one.path] = self._roots[one.at.rpartition("/")[0]][one.path] = one
        self._of_any_value = cache(self._any_value)

    def hits(self, node: DefinitionNode) -> Iterator[_Hit]:
        """Yield what breaks in an operation or a fragment, apart from the fragments that it spreads."""
        if isinstance(node, ast.FragmentDefinitionNode):
            yield from self._narrowed(node.type_condition, node.selection_set)
            return
        kind = node.operation.value
        root = self._old.models.get(self._old.roots.get(kind, ""), _NOTHING)
        yield from self._selections(node.selection_set, root, self._roots[kind])
        for variable in node.variable_definitions or ():
            written = variable.type
            while isinstance(written, ast.ListTypeNode | ast.NonNullTypeNode):
                written = written.type
            assert isinstance(written, ast.NamedTypeNode)
            yield from self._hits(written, "names", "names", self._model(written))

    def _selections(
        self, node: ast.SelectionSetNode, owner: SchemaShape, roots: dict[str, _Field]
    ) -> Iterator[_Hit]:
        for one in node.selections:
            if isinstance(one, ast.FieldNode):
                if field := roots.get(one.name.value) or owner.properties.get(one.name.value):
                    yield from self._field(one, field)
            elif isinstance(one, ast.FragmentSpreadNode):
                if fragment := self._fragments.get(one.name.value):
                    assert isinstance(fragment.node, ast.FragmentDefinitionNode)
                    yield from self._member(one, fragment.node.type_condition, owner)
            elif isinstance(one, ast.InlineFragmentNode) and one.type_condition:
                yield from self._member(one, one.type_condition, owner)
                yield from self._narrowed(one.type_condition, one.selection_set)
            elif isinstance(one, ast.InlineFragmentNode):
                yield from self._selections(one.selection_set, owner, roots)

    def _member(self, node: ast.Node, condition: ast.NamedTypeNode, union: SchemaShape) -> list[_Hit]:
        """Return the removal of a union's member. It breaks no response, but a fragment on it is invalid."""
        detail = f"may no longer be {condition.name.value}"
        return [(node, one) for _, one in self._anchored.get(("holds", union), ()) if one.detail == detail]

    def _narrowed(self, condition: ast.NamedTypeNode, node: ast.SelectionSetNode) -> Iterator[_Hit]:
        owner = self._model(condition)
        yield from self._hits(condition, "names", "names", owner)
        yield from self._selections(node, owner, self._roots[owner.at])

    def _field(self, node: ast.FieldNode, field: _Field) -> Iterator[_Hit]:
        if isinstance(field, OperationShape):
            yield from self._hits(node, "reads", "names", field)
            yield from self._hits(node, "reads", "calls", field)
            result = self._named(field.replies[0])
            yield from self._given(node, node.arguments, next(iter(field.body.values()), _NOTHING), field)
        else:
            yield from self._hits(node, "reads", "touches", field)
            result = self._named(field)
            yield from self._given(node, node.arguments, field.arguments or _NOTHING, field)
        yield from self._hits(node, "reads", "holds", result)
        if node.selection_set:
            yield from self._selections(node.selection_set, result, self._roots[result.at])

    def _given(
        self,
        node: ast.Node,
        given: Iterable[ast.ArgumentNode | ast.ObjectFieldNode] | None,
        inputs: SchemaShape,
        owner: _Field,
    ) -> Iterator[_Hit]:
        """Yield what breaks in a field's arguments, or in the fields of an input object."""
        names = set()
        for one in given or ():
            names.add(one.name.value)
            if shape := inputs.properties.get(one.name.value):
                yield from self._hits(one, "writes", "touches", shape)
                yield from self._value(one.value, self._named(shape))
        yield from self._hits(node, "writes", "omits", owner, lambda word: word not in names)

    def _value(self, node: ast.ValueNode, model: SchemaShape) -> Iterator[_Hit]:
        if isinstance(node, ast.VariableNode):
            yield from ((node, change) for change in self._of_any_value(model))
        elif isinstance(node, ast.EnumValueNode):
            yield from self._hits(node, "writes", "spells", model, value_text(node.value).__eq__)
        elif isinstance(node, ast.ObjectValueNode):
            yield from self._given(node, node.fields, model, model)
        elif isinstance(node, ast.ListValueNode):
            for item in node.values:
                yield from self._value(item, model)

    def _any_value(self, start: SchemaShape) -> list[Change]:
        """Return the changes that break some value of an input type, which a variable may hold."""
        models = _closure(start, lambda model: map(self._named, model.properties.values()))
        uses = [(how, model) for model in models for how in ("holds", "omits", "spells")]
        uses += [("touches", field) for model in models for field in model.properties.values()]
        return [
            change for use in uses for _, change in self._anchored.get(use, ()) if _breaks(change, "writes")
        ]

    def _hits(
        self,
        node: ast.Node,
        role: _Role,
        how: str,
        what: _Field,
        is_meant: Callable[[str], bool] = lambda _: True,
    ) -> list[_Hit]:
        changes = self._anchored.get((how, what), ())
        return [(node, change) for word, change in changes if is_meant(word) and _breaks(change, role)]

    def _model(self, node: ast.NamedTypeNode) -> SchemaShape:
        return self._old.models.get(node.name.value, _NOTHING)

    def _named(self, shape: SchemaShape) -> SchemaShape:
        """Return the type of a field or an argument, without the lists around it."""
        while shape.items:
            shape = shape.items
        return self._old.models.get(shape.ref, shape)


def _breaks(change: Change, role: _Role) -> bool:
    if not change.breaks or change.detail.startswith("now generated as"):
        return False
    is_of_name = change.part == "model" and change.kind in ("removed", "renamed")
    if role == "names" or is_of_name:
        return role == "names" and is_of_name
    if "code" in change.breaks:  # No root field leads to a type that only implements an interface.
        return change.kind not in _HARMLESS[role]
    return change.part == "operation" or ("responses" if role == "reads" else "requests") in change.breaks
