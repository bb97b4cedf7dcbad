"""Telling a rename from a removal beside an addition. Each kind of evidence must single out one pair."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

from retinue.codegen.document.model.names import snake
from retinue.codegen.evolution import limits
from retinue.codegen.evolution.shapes import ApiShape, SchemaShape, signature, value_text

T = TypeVar("T", bound=Hashable)

_ALIKE = 0.8


def pair_up(gone: Iterable[T], come: Iterable[T], *tests: Callable[[T, T], object]) -> dict[T, T]:
    """The strongest test comes first. It pairs two that pass it with each other and with no third."""
    left, right, pairs = list(gone), list(come), dict[T, T]()
    for test in tests if len(left) * len(right) <= limits.RENAME_PAIRS else ():
        passing = [(old, new) for old in left for new in right if test(old, new)]
        olds, news = Counter(old for old, _ in passing), Counter(new for _, new in passing)
        pairs |= {old: new for old, new in passing if olds[old] == news[new] == 1}
        taken = set(pairs.values())
        left, right = [one for one in left if one not in pairs], [one for one in right if one not in taken]
    return pairs


def folded(name: str) -> str:
    return snake(name).replace("_", "") or name


def names_agree(old: str, new: str) -> bool:
    """One has all the words of the other, or they are spelled nearly alike."""
    ours, theirs = set(snake(old).split("_")), set(snake(new).split("_"))
    return (
        ours <= theirs or theirs <= ours or SequenceMatcher(None, folded(old), folded(new)).ratio() >= _ALIKE
    )


def renamed_properties(old: Mapping[str, SchemaShape], new: Mapping[str, SchemaShape]) -> dict[str, str]:
    gone, come = [name for name in old if name not in new], [name for name in new if name not in old]
    if not (gone and come):
        return {}
    before = {name: (old[name].required, signature(old[name])) for name in gone}
    after = {name: (new[name].required, signature(new[name])) for name in come}
    old_places, new_places = _places(list(old), new), _places(list(new), old)

    def same_type(a: str, b: str) -> bool:
        return (old[a].type, old[a].ref) == (new[b].type, new[b].ref)

    def in_its_place(a: str, b: str) -> bool:
        """New things are put at the end, so there it takes more than an optional plain value."""
        shape = old[a]
        stands_out = shape.required or shape.format or shape.bounds or shape.type in ("ref", "enum", "object")
        return (
            before[a] == after[b]
            and old_places[a] == new_places[b]
            and bool(stands_out or old_places[a][2] is not None)
            and (
                not (shape.about and new[b].about)
                or not set(snake(a).split("_")).isdisjoint(snake(b).split("_"))
            )
        )

    return pair_up(
        gone,
        come,
        lambda a, b: folded(a) == folded(b),
        lambda a, b: old[a].about and old[a].about == new[b].about and same_type(a, b),
        lambda a, b: before[a] == after[b] and names_agree(a, b),
        lambda a, b: same_type(a, b) and old_places[a] == new_places[b] and names_agree(a, b),
        in_its_place,
    )


def _places(
    names: Sequence[str], kept: Mapping[str, SchemaShape]
) -> dict[str, tuple[str | None, int, str | None]]:
    """For each name that is not kept: the kept one before it, how far it is from that, and the one after."""
    places: dict[str, tuple[str | None, int, str | None]] = {}
    previous, run = None, list[str]()
    for name in (*names, None):
        if name is None or name in kept:
            places |= {one: (previous, index, name) for index, one in enumerate(run)}
            previous, run = name, []
        else:
            run.append(name)
    return places


def resemble(old: SchemaShape, new: SchemaShape) -> bool:
    """Whether they are of one type, and share at least half of their properties or values."""
    ours, theirs = ({*one.properties, *map(value_text, one.values)} for one in (old, new))
    return old.type == new.type and 2 * len(ours & theirs) >= max(len(ours), len(theirs))


def matched_members(
    old: ApiShape, new: ApiShape, ours: Sequence[SchemaShape], theirs: Sequence[SchemaShape]
) -> dict[SchemaShape, SchemaShape]:
    pairs, free = {}, dict[object, list[SchemaShape]]()
    for member in theirs:
        free.setdefault(member.ref or signature(member), []).append(member)
    for member in ours:
        if same := free.get(member.ref or signature(member)):
            pairs[member] = same.pop(0)
    gone, come = [one for one in ours if one not in pairs], [one for rest in free.values() for one in rest]
    whole = {one: old.resolve(one) for one in gone} | {one: new.resolve(one) for one in come}
    tags = {one: _constants(shape) for one, shape in whole.items()}

    def may_be_one(a: SchemaShape, b: SchemaShape) -> bool:
        """Two models that both versions have are two, and so are objects whose tags differ."""
        are_two = a.ref and b.ref and (a.ref in new.models or b.ref in old.models)
        return not are_two and all(tags[b].get(name, tag) == tag for name, tag in tags[a].items())

    return pairs | pair_up(
        gone,
        come,
        lambda a, b: signature(whole[a]) == signature(whole[b]),
        lambda a, b: may_be_one(a, b) and tags[a] and tags[a] == tags[b],
        lambda a, b: (
            may_be_one(a, b) and whole[a].type == whole[b].type and _required(whole[a]) == _required(whole[b])
        ),
        lambda a, b: may_be_one(a, b) and resemble(whole[a], whole[b]),
        lambda a, b: not (a.ref and b.ref) and may_be_one(a, b) and family(whole[a]) == family(whole[b]),
    )


def family(shape: SchemaShape) -> str:
    """The JSON type of its values."""
    if shape.type == "enum":
        kinds = {
            {str: "string", bool: "boolean", int: "number", float: "number"}.get(type(v))
            for v in shape.values
        }
        return (len(kinds) == 1 and kinds.pop()) or "enum"
    return "number" if shape.type == "integer" else shape.type


def _constants(shape: SchemaShape) -> dict[str, str]:
    return {name: value_text(part.values) for name, part in shape.properties.items() if len(part.values) == 1}


def _required(shape: SchemaShape) -> set[str]:
    return {name for name, part in shape.properties.items() if part.required}
