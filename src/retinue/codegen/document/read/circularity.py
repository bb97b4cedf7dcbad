"""Cycles of references that apply to the same value, on which validation would never end."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from retinue.codegen.document.model.schemas import Anything, Checked, Condition, Has, Ref, Schema, Union


def same_value_targets(schema: Schema | Has) -> Iterator[str]:
    """Yield the models that apply to the value itself, rather than to a property or an item of it."""
    pending, seen = [schema], {schema}
    for one in pending:
        parts: Sequence[Schema | Has] = ()
        if isinstance(one, Ref):
            yield one.target
        elif isinstance(one, Union):
            parts = one.members
        elif isinstance(one, Checked):
            parts = [one.schema, *(part for condition in one.conditions for part in condition.operands)]
        pending += [part for part in parts if part not in seen]
        seen.update(parts)


def with_parents(draft: Schema, parents: Mapping[str, str], references: list[str]) -> Schema:
    """Return a draft whose `allOf` refers to other models in place of some, and update its `references`."""

    def change(part: Schema) -> Schema:
        if not isinstance(part, Ref) or part.target not in parents:
            return part
        references[references.index(part.target)] = parents[part.target]
        return replace(part, target=parents[part.target])

    return _map_all_of(draft, change)


def break_inheritance_cycle(
    group: list[str], drafts: dict[str, Schema], references: dict[str, list[str]]
) -> None:
    """Rewrite a common form of inheritance, in which a Pet is a Cat or a Dog, and a Cat extends Pet.

    The Cat inherits everything that the Pet says apart from that choice.
    """
    in_cycle = set(group)
    parents: dict[str, tuple[Schema, list[str]]] = {}
    for key in group:
        kept = list(references[key])

        def without_choice(part: Schema, kept: list[str] = kept) -> Schema:
            if not isinstance(part, Union) or in_cycle.isdisjoint(same_value_targets(part)):
                return part
            for target in same_value_targets(part):
                kept.remove(target)
            return Anything(part.at)

        rest = _map_all_of(drafts[key], without_choice)
        if len(kept) < len(references[key]):
            if isinstance(rest, Checked):  # `unevaluatedProperties` depends on the choice too
                free = (
                    one
                    for one in rest.conditions
                    if one.keyword == "allOf"
                    or in_cycle.isdisjoint(chain(*map(same_value_targets, one.operands)))
                )
                rest = replace(rest, conditions=tuple(free))
            parents[key] = rest, kept

    def inherit(part: Schema, subtype: str, seen: frozenset[str]) -> Schema:
        if not isinstance(part, Ref) or part.target not in parents or part.target in seen:
            return part
        rest, kept = parents[part.target]
        references[subtype].remove(part.target)
        references[subtype] += kept
        return _map_all_of(rest, lambda inner: inherit(inner, subtype, seen | {part.target}))

    for key in group:
        drafts[key] = _map_all_of(drafts[key], lambda part, key=key: inherit(part, key, frozenset([key])))  # type: ignore[misc]


def _map_all_of(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Apply `change` to each member of an `allOf`, or to the schema itself if it is not one."""
    if not isinstance(schema, Checked):
        return change(schema)
    conditions = tuple(
        Condition("allOf", tuple(p if isinstance(p, Has) else _map_all_of(p, change) for p in one.operands))
        if one.keyword == "allOf"
        else one
        for one in schema.conditions
    )
    return replace(schema, schema=_map_all_of(schema.schema, change), conditions=conditions)
