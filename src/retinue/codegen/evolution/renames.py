"""Telling a rename from a removal and an addition. Each kind of evidence must single out one pair."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

from retinue.codegen.document.model.names import snake
from retinue.codegen.evolution.shapes import ApiShape, SchemaShape, signature, value_text

T = TypeVar("T", bound=Hashable)

RENAME_PAIRS = 40_000
"""The pairs of a removed and an added name to test in one place. With more, no renames are detected there."""

_MIN_SIMILARITY = 0.8


def pair_up(removed: Iterable[T], added: Iterable[T], *tests: Callable[[T, T], object]) -> dict[T, T]:
    """Pair removed things with added ones, trying the tests in order, the strongest first.

    A test pairs two things if they pass it with each other and with nothing else.
    """
    left, right = list(removed), list(added)
    if len(left) * len(right) > RENAME_PAIRS:
        return {}
    pairs: dict[T, T] = {}
    for test in tests:
        passing = [(old, new) for old in left for new in right if test(old, new)]
        olds, news = Counter(old for old, _ in passing), Counter(new for _, new in passing)
        pairs |= {old: new for old, new in passing if olds[old] == news[new] == 1}
        taken = set(pairs.values())
        left, right = [one for one in left if one not in pairs], [one for one in right if one not in taken]
    return pairs


def folded(name: str) -> str:
    """Return the name without case or separators, so that `unitPrice` equals `unit_price`."""
    return snake(name).replace("_", "") or name


def names_agree(old: str, new: str) -> bool:
    """Return whether one name has all the words of the other, or they are spelled nearly alike."""
    old_words, new_words = set(snake(old).split("_")), set(snake(new).split("_"))
    return (
        old_words <= new_words
        or new_words <= old_words
        or SequenceMatcher(None, folded(old), folded(new)).ratio() >= _MIN_SIMILARITY
    )


def renamed_properties(old: Mapping[str, SchemaShape], new: Mapping[str, SchemaShape]) -> dict[str, str]:
    """Return the new name of each property that seems to have been renamed, by its old name."""
    removed, added = [name for name in old if name not in new], [name for name in new if name not in old]
    if not (removed and added):
        return {}
    before = {name: (old[name].required, signature(old[name])) for name in removed}
    after = {name: (new[name].required, signature(new[name])) for name in added}
    old_positions, new_positions = _positions(list(old), new), _positions(list(new), old)

    def same_type(a: str, b: str) -> bool:
        return (old[a].type, old[a].ref) == (new[b].type, new[b].ref)

    def same_position(a: str, b: str) -> bool:
        """New properties are usually appended, so an optional plain one at the end is not enough."""
        shape = old[a]
        stands_out = shape.required or shape.format or shape.bounds or shape.type in ("ref", "enum", "object")
        return (
            before[a] == after[b]
            and old_positions[a] == new_positions[b]
            and bool(stands_out or old_positions[a][2] is not None)
            and (
                not (shape.about and new[b].about)
                or not set(snake(a).split("_")).isdisjoint(snake(b).split("_"))
            )
        )

    return pair_up(
        removed,
        added,
        lambda a, b: folded(a) == folded(b),
        lambda a, b: old[a].about and old[a].about == new[b].about and same_type(a, b),
        lambda a, b: before[a] == after[b] and names_agree(a, b),
        lambda a, b: same_type(a, b) and old_positions[a] == new_positions[b] and names_agree(a, b),
        same_position,
    )


def _positions(
    names: Sequence[str], kept: Mapping[str, SchemaShape]
) -> dict[str, tuple[str | None, int, str | None]]:
    """Map each name that is not kept to the kept name before it, its distance from that, and the next one."""
    positions: dict[str, tuple[str | None, int, str | None]] = {}
    previous, run = None, list[str]()
    for name in (*names, None):
        if name is None or name in kept:
            positions |= {one: (previous, index, name) for index, one in enumerate(run)}
            previous, run = name, []
        else:
            run.append(name)
    return positions


def resemble(old: SchemaShape, new: SchemaShape) -> bool:
    """Return whether two shapes have the same type, and share at least half their properties or values."""
    old_parts, new_parts = ({*one.properties, *map(value_text, one.values)} for one in (old, new))
    return old.type == new.type and 2 * len(old_parts & new_parts) >= max(len(old_parts), len(new_parts))


def matched_members(
    old: ApiShape, new: ApiShape, old_members: Sequence[SchemaShape], new_members: Sequence[SchemaShape]
) -> dict[SchemaShape, SchemaShape]:
    """Pair the members of an old union with those of the new one."""
    pairs, free = {}, dict[object, list[SchemaShape]]()
    for member in new_members:
        free.setdefault(member.ref or signature(member), []).append(member)
    for member in old_members:
        if same := free.get(member.ref or signature(member)):
            pairs[member] = same.pop(0)
    removed, added = (
        [one for one in old_members if one not in pairs],
        [one for rest in free.values() for one in rest],
    )
    resolved = {one: old.resolve(one) for one in removed} | {one: new.resolve(one) for one in added}
    tags = {one: _constants(shape) for one, shape in resolved.items()}

    def may_be_same(a: SchemaShape, b: SchemaShape) -> bool:
        """Two models differ if either exists in both versions, and objects differ if their tags do."""
        are_distinct = a.ref and b.ref and (a.ref in new.models or b.ref in old.models)
        return not are_distinct and all(tags[b].get(name, tag) == tag for name, tag in tags[a].items())

    return pairs | pair_up(
        removed,
        added,
        lambda a, b: signature(resolved[a]) == signature(resolved[b]),
        lambda a, b: may_be_same(a, b) and tags[a] and tags[a] == tags[b],
        lambda a, b: (
            may_be_same(a, b)
            and resolved[a].type == resolved[b].type
            and _required(resolved[a]) == _required(resolved[b])
        ),
        lambda a, b: may_be_same(a, b) and resemble(resolved[a], resolved[b]),
        lambda a, b: (
            not (a.ref and b.ref) and may_be_same(a, b) and json_type(resolved[a]) == json_type(resolved[b])
        ),
    )


def json_type(shape: SchemaShape) -> str:
    """Return the JSON type of the shape's values, or `enum` for an enum of mixed types."""
    if shape.type == "enum":
        kinds = {
            {str: "string", bool: "boolean", int: "number", float: "number"}.get(type(v))
            for v in shape.values
        }
        kind = kinds.pop() if len(kinds) == 1 else None
        return kind or "enum"
    return "number" if shape.type == "integer" else shape.type


def _constants(shape: SchemaShape) -> dict[str, str]:
    return {name: value_text(part.values) for name, part in shape.properties.items() if len(part.values) == 1}


def _required(shape: SchemaShape) -> set[str]:
    return {name for name, part in shape.properties.items() if part.required}
