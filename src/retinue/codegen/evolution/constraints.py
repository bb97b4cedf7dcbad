"""How the values that one shape accepts differ from another's, its parts aside."""

import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from retinue.codegen.evolution import limits
from retinue.codegen.evolution.changes import Kind
from retinue.codegen.evolution.findings import BOTH, REQUESTS, RESPONSES, Directions
from retinue.codegen.evolution.renames import family
from retinue.codegen.evolution.shapes import SchemaShape, value_text

Verdict: TypeAlias = tuple[Kind, str, Directions]

_WIDER_FORMATS = {("int32", "int64"), ("float", "double")}


def described(shape: SchemaShape) -> str:
    if shape.ref:
        return shape.ref
    if shape.items:
        return f"array of {described(shape.items)}"
    if shape.members:
        return listed(dict.fromkeys(map(described, shape.members)), " or ")
    if shape.values:
        return f"one of {listed(map(value_text, shape.values))}"
    if shape.type == "nothing" and shape.null:
        return "null"
    return f"{shape.type} ({shape.format})" if shape.format else shape.type


def listed(words: Iterable[str], between: str = ", ") -> str:
    every = list(words)
    rest = len(every) - limits.NAMED_VALUES
    return between.join(every[: limits.NAMED_VALUES]) + f" and {rest:,} more" * (rest > 0)


def retyping(old: SchemaShape, new: SchemaShape) -> Directions:
    """Where a value of the one type may not fit the other."""
    if _includes(new, old):
        return RESPONSES
    return REQUESTS if _includes(old, new) else BOTH


def _includes(wide: SchemaShape, narrow: SchemaShape) -> bool:
    if wide.type == "any" or narrow.type == "nothing":
        return True
    if wide.type == "integer":
        return narrow.type == "enum" and all(type(value) is int for value in narrow.values)
    return wide.type == family(narrow) and wide.type != narrow.type


def constraints(old: SchemaShape, new: SchemaShape) -> Iterator[Verdict]:
    """For two of one type."""
    if old.format != new.format:
        wider = not new.format or (old.format, new.format) in _WIDER_FORMATS
        narrower = not old.format or (new.format, old.format) in _WIDER_FORMATS
        breaks = RESPONSES if wider else REQUESTS if narrower else BOTH
        yield "retyped", f"retyped from {described(old)} to {described(new)}", breaks
    for name in sorted(old.bounds.keys() | new.bounds.keys()):
        before, after = old.bounds.get(name), new.bounds.get(name)
        if before != after:
            sign = 1 if "max" in name.lower() else -1
            room = [math.inf if one is None else sign * one for one in (before, after)]
            was, now = ("none" if one is None else one for one in (before, after))
            yield _narrowed(room[1] < room[0], f"{name} from {was} to {now}")
    gone, come = ([_shown(x) for x in a.rules if x not in b.rules] for a, b in ((old, new), (new, old)))
    if gone and come:
        words = f"{listed(come)} changed" if gone == come else f"{listed(gone)} replaced by {listed(come)}"
        yield "changed", words, BOTH
    elif gone or come:
        yield _narrowed(bool(come), f"{listed(come or gone)} {'added' if come else 'dropped'}")


def _narrowed(is_tighter: bool, words: str) -> Verdict:
    return (
        ("tightened", f"tightened: {words}", REQUESTS)
        if is_tighter
        else ("loosened", f"loosened: {words}", RESPONSES)
    )


def _shown(rule: str) -> str:
    return rule if rule.startswith(("pattern ", "required ")) else rule.rpartition(" #")[0] or rule
