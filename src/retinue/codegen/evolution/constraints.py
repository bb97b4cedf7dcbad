"""Comparing the values that two shapes accept, without looking at their parts."""

import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from retinue.codegen.evolution.changes import Kind
from retinue.codegen.evolution.findings import BOTH, NEITHER, REQUESTS, RESPONSES, Directions
from retinue.codegen.evolution.renames import json_type
from retinue.codegen.evolution.shapes import SchemaShape, value_text
from retinue.core.wording import abridged

NAMED_VALUES = 8
"""The values or names that one change lists. Any others are only counted."""

ConstraintChange: TypeAlias = tuple[Kind, str, Directions]

_WIDER_FORMATS = {("int32", "int64"), ("float", "double")}
# A number with no format is taken to have one of these.
_USUAL_FORMATS = ({"", "int64"}, {"", "double"})


def describe(shape: SchemaShape) -> str:
    if shape.ref:
        return shape.ref
    if shape.items:
        return f"array of {describe(shape.items)}"
    if shape.members:
        return join_abridged(dict.fromkeys(map(describe, shape.members)), " or ")
    if shape.values:
        return f"one of {join_abridged(map(value_text, shape.values))}"
    if shape.type == "nothing" and shape.null:
        return "null"
    return f"{shape.type} ({shape.format})" if shape.format else shape.type


def join_abridged(words: Iterable[str], separator: str = ", ") -> str:
    shown = abridged(list(words), NAMED_VALUES)
    return " ".join([separator.join(shown[:NAMED_VALUES]), *shown[NAMED_VALUES:]])


def retyping(old: SchemaShape, new: SchemaShape) -> Directions:
    """Return the directions that a change of type breaks: those in which a value may no longer fit."""
    if _includes(new, old):
        return RESPONSES
    return REQUESTS if _includes(old, new) else BOTH


def _includes(wide: SchemaShape, narrow: SchemaShape) -> bool:
    if wide.type == "any" or narrow.type == "nothing":
        return True
    if wide.type == "integer":
        return narrow.type == "enum" and all(type(value) is int for value in narrow.values)
    return wide.type == json_type(narrow) and wide.type != narrow.type


def constraints(old: SchemaShape, new: SchemaShape) -> Iterator[ConstraintChange]:
    """Yield the changes in format, bounds and rules between two shapes of the same type."""
    if old.format != new.format:
        wider = not new.format or (old.format, new.format) in _WIDER_FORMATS
        narrower = not old.format or (new.format, old.format) in _WIDER_FORMATS
        if old.type != "string" and {old.format, new.format} in _USUAL_FORMATS:
            breaks = NEITHER
        elif wider:
            breaks = RESPONSES
        elif narrower:
            breaks = REQUESTS
        else:
            breaks = BOTH
        yield "retyped", f"retyped from {describe(old)} to {describe(new)}", breaks
    for name in sorted(old.bounds.keys() | new.bounds.keys()):
        before, after = old.bounds.get(name), new.bounds.get(name)
        if before != after:
            sign = 1 if "max" in name.lower() else -1
            allowed = [math.inf if one is None else sign * one for one in (before, after)]
            was, now = ("none" if one is None else one for one in (before, after))
            yield _tightened_or_loosened(allowed[1] < allowed[0], f"{name} from {was} to {now}")
    removed = [_rule_text(rule) for rule in old.rules if rule not in new.rules]
    added = [_rule_text(rule) for rule in new.rules if rule not in old.rules]
    if removed and added:
        detail = (
            f"{join_abridged(added)} changed"
            if removed == added
            else f"{join_abridged(removed)} replaced by {join_abridged(added)}"
        )
        yield "changed", detail, BOTH
    elif removed or added:
        yield _tightened_or_loosened(
            bool(added), f"{join_abridged(added or removed)} {'added' if added else 'dropped'}"
        )


def _tightened_or_loosened(is_tighter: bool, detail: str) -> ConstraintChange:
    if is_tighter:
        return "tightened", f"tightened: {detail}", REQUESTS
    return "loosened", f"loosened: {detail}", RESPONSES


def _rule_text(rule: str) -> str:
    """Return a rule without the hash that tells it from others of its kind."""
    return rule if rule.startswith(("pattern ", "required ")) else rule.rpartition(" #")[0] or rule
