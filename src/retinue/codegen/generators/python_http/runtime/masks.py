"""Functions that take `readOnly` or `writeOnly` properties out of plain data, leaving the original alone."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

Mask: TypeAlias = Callable[[Any], Any]


def keep(value: Any) -> Any:
    return value


def record(hidden: Sequence[str], inside: Mapping[str, Mask], others: Mask = keep) -> Mask:
    def mask(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: inside.get(key, others)(member) for key, member in value.items() if key not in hidden}

    return mask


def each(item: Mask) -> Mask:
    return lambda value: list(map(item, value)) if isinstance(value, list) else value


def every(*masks: Mask) -> Mask:
    return lambda value: reduce(lambda masked, mask: mask(masked), masks, value)


def by_tag(tag: str, masks: Mapping[str, Mask], others: Mask = keep) -> Mask:
    def mask(value: Any) -> Any:
        label = value.get(tag) if isinstance(value, dict) else None
        return (masks.get(label, others) if isinstance(label, str) else others)(value)

    return mask
