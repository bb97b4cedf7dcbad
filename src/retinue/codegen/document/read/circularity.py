"""References that apply to the very same value. Validating would never end if they went round."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from retinue.codegen.document.model.schemas import Anything, Checked, Condition, Has, Ref, Schema, Union


def same_value_targets(schema: Schema | Has) -> Iterator[str]:
    if isinstance(schema, Ref):
        yield schema.target
    elif isinstance(schema, Union):
        for member in schema.members:
            yield from same_value_targets(member)
    elif isinstance(schema, Checked):
        for part in (
            schema.schema,
            *(part for condition in schema.conditions for part in condition.operands),
        ):
            yield from same_value_targets(part)


def untie_family(group: list[str], drafts: dict[str, Schema], references: dict[str, list[str]]) -> None:
    """Mends a usual way to write inheritance: a Pet is a Cat or a Dog, and a Cat is a Pet and more.

    The Cat gets what the Pet says apart from that choice.
    """
    family = set(group)
    parents: dict[str, tuple[Schema, list[str]]] = {}
    for key in group:
        kept = list(references[key])

        def without_choice(part: Schema, kept: list[str] = kept) -> Schema:
            if not isinstance(part, Union) or family.isdisjoint(same_value_targets(part)):
                return part
            for target in same_value_targets(part):
                kept.remove(target)
            return Anything(part.at)

        rest = _over_parts(drafts[key], without_choice)
        if len(kept) < len(references[key]):
            parents[key] = rest, kept

    def inherit(part: Schema, heir: str, seen: frozenset[str]) -> Schema:
        if not isinstance(part, Ref) or part.target not in parents or part.target in seen:
            return part
        rest, kept = parents[part.target]
        references[heir].remove(part.target)
        references[heir] += kept
        return _over_parts(rest, lambda inner: inherit(inner, heir, seen | {part.target}))

    for key in group:
        drafts[key] = _over_parts(drafts[key], lambda part, key=key: inherit(part, key, frozenset([key])))  # type: ignore[misc]


def _over_parts(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Applies `change` to each member of an `allOf`, or to the schema itself if it is none."""
    if not isinstance(schema, Checked):
        return change(schema)
    conditions = tuple(
        Condition("allOf", tuple(p if isinstance(p, Has) else _over_parts(p, change) for p in one.operands))
        if one.keyword == "allOf"
        else one
        for one in schema.conditions
    )
    return replace(schema, schema=_over_parts(schema.schema, change), conditions=conditions)
