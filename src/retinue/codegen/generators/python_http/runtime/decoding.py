"""Reads parameters and forms back into plain data.

Text is split before it is unescaped. Text that does not fit its shape is kept, for a validator to refuse.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, TypeAlias
from urllib.parse import unquote, unquote_plus

from .encoding import DELIMITERS, Slot
from .limits import BRACKET_DEPTH

Unescape: TypeAlias = Callable[[str], str]

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_BRACKETS = re.compile(r"(?:\[[^\[\]]*\])+")
_ESCAPED_DELIMITERS = {" ": r"%20|[+ ]", "|": r"%7[Cc]|\|", ",": ","}
_TYPES: dict[str, Any] = {"string": str, "integer": int | float, "number": int | float, "boolean": bool}


class PreciseFloat(float):
    """A number with more digits than a float holds. Its `repr` has them all, for a `Decimal` to take."""

    text = ""

    def __repr__(self) -> str:
        return self.text


def precise_float(text: str) -> float:
    """Read a JSON number that has a fraction or an exponent."""
    number = float(text)
    is_in_range = 0 < abs(number) < math.inf
    if len(text) < 16 or not is_in_range or Decimal(repr(number)) == Decimal(text):
        return number
    precise = PreciseFloat(number)
    precise.text = text
    return precise


def split_pairs(text: str, separator: str, unescape: Unescape = unquote_plus) -> list[tuple[str, Any]]:
    """Split a text into (name, value) pairs. The names are unescaped, and the values are not."""
    pairs = (pair.strip().partition("=") for pair in text.split(separator) if pair.strip())
    return [(unescape(name), value) for name, _, value in pairs]


def decode_unnamed(slot: Slot, text: str) -> Any:
    """Decode a value from a path or a header."""
    unescape: Unescape = unquote if slot.place == "path" else str.strip
    if slot.json:
        return _json(unescape(text))
    start = {"label": ".", "matrix": ";"}.get(slot.style, "")
    if not text.startswith(start):
        return None
    if slot.style == "matrix":
        named = slot._replace(style="", explode=slot.explodes)
        return decode_named([named], split_pairs(text, ";", unquote), unquote).get(slot.name)
    text = text.removeprefix(start)

    def read(shape: Any) -> Any:
        if slot.explodes and isinstance(shape, dict):
            pairs = split_pairs(text, start or ",", unescape)
            return {key: _value(_member(shape, key), unescape(one)) for key, one in pairs}
        return _joined(shape, text, re.escape(start) if start and slot.explodes else ",", unescape)

    return _first_fitting(slot.shape, read)


def decode_named(
    slots: Sequence[Slot], pairs: Iterable[tuple[str, Any]], unescape: Unescape, others: Any = None
) -> dict[str, Any]:
    """Decode a query, cookies or a form. If `others` gives a shape, names without a slot are kept too."""
    given: dict[str, list[Any]] = {}
    for name, value in pairs:
        given.setdefault(name, []).append(value)
    free = {name: values for name, values in given.items() if not any(_claims(one, name) for one in slots)}
    found = {slot.name: _slot(slot, given, free, unescape) for slot in slots}
    if others and not any(_is_open(shape) for slot in slots for shape in _spread_objects(slot)):
        found |= {name: _slot(Slot("form", name, others), free, {}, unescape) for name in free}
    return {name: value for name, value in found.items() if value is not None}


def _slot(slot: Slot, given: dict[str, list[Any]], free: dict[str, list[Any]], unescape: Unescape) -> Any:
    if slot.style == "querystring":
        pairs = ((name, unescape(one)) for name in free for one in free[name])
        whole = "&".join(f"{name}={text}" if text else name for name, text in pairs)
        return (_json(whole) if slot.json else _value(slot.shape, whole)) if whole else None
    if slot.fields:
        fields = ((name, one) for name in given for one in given[name])
        return decode_named(slot.fields, fields, unescape, _member(slot.shape, ...)) or None
    if slot.style == "cookie":
        unescape = str
    values = [*given.get(slot.name, ()), *given.get(f"{slot.name}[]", ())]
    if any(not isinstance(value, str) for value in values):  # files
        is_list = len(values) > 1 or all(isinstance(one, list) for one in _options(slot.shape))
        return values if is_list else values[0]
    if slot.json:
        items = [_json(unescape(value)) for value in values]
        return (items if slot.explodes else items[-1]) if items else None
    if slot.style == "deepObject":
        return _deep(slot.shape, _tree(slot.name, given, unescape))

    def read(shape: Any) -> Any:
        if slot.explodes and isinstance(shape, dict):
            names = [name for name in given if name in shape or (name in free and _is_open(shape))]
            members = (Slot("form", name, _member(shape, name)) for name in names)
            return {one.name: _repeated(one, given[one.name], unescape) for one in members} or None
        if not values:
            return None
        if not slot.explodes:
            delimiter = DELIMITERS.get(slot.style, ",")
            pattern = re.escape(delimiter) if unescape is str else _ESCAPED_DELIMITERS[delimiter]
            text = delimiter.join(values) if isinstance(shape, list) else values[-1]
            return _joined(shape, text, pattern, unescape)
        return _exploded(slot, shape, [unescape(value) for value in values])

    return _first_fitting(slot.shape, read)


def _repeated(slot: Slot, values: list[Any], unescape: Unescape) -> Any:
    """Decode a property of an exploded object."""
    texts = [unescape(value) for value in values]
    return _first_fitting(slot.shape, lambda option: _exploded(slot, option, texts))


def _exploded(slot: Slot, option: Any, texts: list[str]) -> Any:
    """Decode the fields of one name as one option of the slot's shape."""
    if isinstance(option, list):
        return [_value(option[0], text) for text in texts]
    if len(texts) > 1 and (option == "any" or any(isinstance(one, list) for one in _options(slot.shape))):
        return texts
    return _value(option, texts[-1])


def _claims(slot: Slot, name: str) -> bool:
    if slot.style == "querystring":
        return False
    if slot.style == "deepObject" and name.startswith(f"{slot.name}["):
        return True
    if objects := _spread_objects(slot):
        is_own = name == slot.name and len(objects) < len(_options(slot.shape))
        return is_own or any(name in shape for shape in objects)
    return name in (slot.name, f"{slot.name}[]")


def _spread_objects(slot: Slot) -> list[dict[Any, Any]]:
    """Return the object shapes of a slot whose properties are sent as separate fields."""
    if slot.json or not slot.explodes or slot.style == "deepObject":
        return []
    return [shape for shape in _options(slot.shape) if isinstance(shape, dict)]


def _is_open(shape: dict[Any, Any]) -> bool:
    return not shape or ... in shape


def _options(shape: Any) -> tuple[Any, ...]:
    return shape if isinstance(shape, tuple) else (shape,)


def _member(shape: Any, key: object) -> Any:
    return shape.get(key, shape.get(..., "any")) if isinstance(shape, dict) else "any"


def _first_fitting(shape: Any, read: Callable[[Any], Any]) -> Any:
    misfit = None
    for option in _options(shape):
        if (value := read(option)) is not None:
            if option is shape or _fits(value, option):
                return value
            misfit = value
    return misfit


def _fits(value: Any, shape: Any) -> bool:
    match shape:
        case tuple():
            return any(_fits(value, option) for option in shape)
        case list():
            return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
        case dict():
            return isinstance(value, dict) and all(_fits(v, _member(shape, k)) for k, v in value.items())
        case "file":
            return not isinstance(value, str)
    return isinstance(value, _TYPES.get(shape, object))


def _json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str, parse_float=precise_float)
    except (ValueError, RecursionError):
        return text


def _value(shape: Any, text: str) -> Any:
    """Decode a single text that is already unescaped."""

    def read(option: Any) -> Any:
        if option in ("integer", "number"):
            return _json(text) if _NUMBER.fullmatch(text) else text
        if option == "boolean":
            return {"true": True, "false": False}.get(text, text)
        return text if isinstance(option, str) else _json(text)

    return _first_fitting(shape, read)


def _joined(shape: Any, text: str, delimiter: str, unescape: Unescape) -> Any:
    if isinstance(shape, str):
        return _value(shape, unescape(text))
    items = [unescape(item) for item in re.split(delimiter, text)]
    if isinstance(shape, dict):
        if len(items) % 2:
            return unescape(text)
        pairs = zip(items[::2], items[1::2], strict=True)
        return {key: _value(_member(shape, key), member) for key, member in pairs}
    if delimiter == "," and all(one in ("integer", "number", "boolean") for one in _options(shape[0])):
        items = ",".join(items).split(",")  # many clients escape the commas, and no number holds one
    return [_value(shape[0], item) for item in items]


def _tree(name: str, given: dict[str, list[Any]], unescape: Unescape) -> Any:
    """Build nested dicts of texts from field names such as `name[a][0]`."""
    root: dict[str, Any] = {}
    for written, values in given.items():
        rest = written.removeprefix(name)
        if not written.startswith(name) or (rest and not _BRACKETS.fullmatch(rest)):
            continue
        keys = ["value", *(rest[1:-1].split("][", BRACKET_DEPTH) if rest else ())]
        for value in values:
            node = root
            for key in keys[:-1]:
                if not isinstance(node.get(key := key or str(len(node))), dict):
                    node[key] = {}
                node = node[key]
            node[keys[-1] or str(len(node))] = unescape(value) if isinstance(value, str) else value
    return root.get("value")


def _deep(shape: Any, node: Any) -> Any:
    if not isinstance(node, dict):
        return _value(shape, node) if isinstance(node, str) else node
    is_indexed = all(key.isascii() and key.isdigit() for key in node)

    def read(option: Any) -> Any:
        if is_indexed and (isinstance(option, list) or (option == "any" and "0" in node)):
            item = option[0] if isinstance(option, list) else "any"
            return [_deep(item, node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
        return {key: _deep(_member(option, key), member) for key, member in node.items()}

    return _first_fitting(shape, read)
