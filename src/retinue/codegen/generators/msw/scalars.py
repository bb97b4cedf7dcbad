"""Candidate strings and numbers for a schema, the most realistic first. The caller validates them."""

import math
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from fractions import Fraction
from itertools import count, islice
from urllib.parse import quote

from retinue.codegen.authoring import Number, String, fingerprint, snake
from retinue.codegen.generators.msw.drawing import generate_strings
from retinue.codegen.generators.msw.limits import ARRAY_ITEMS, CANDIDATES, STRING_CHARACTERS


def _day(index: int) -> date:
    return date(2024, 1, 15) + timedelta(index)


# Each function makes a string from a word and an index. The hosts and addresses are reserved for examples.
_FORMATS: dict[str, Callable[[str, int], str]] = {
    name: make
    for names, make in {
        "date": lambda _, n: f"{_day(n)}",
        "date-time": lambda _, n: f"{_day(n)}T09:30:00Z",
        "time": lambda _, n: f"{(9 + n // 60) % 24:02}:{n % 60:02}:00Z",
        "duration": lambda _, n: f"P{n + 1}D",
        "email idn-email": lambda _, n: f"user{n or ''}@example.com",
        "hostname idn-hostname": lambda _, n: f"host{n or ''}.example.com",
        "ipv4": lambda _, n: f"192.0.2.{n % 254 + 1}",
        "ipv6": lambda _, n: f"2001:db8::{n + 1:x}",
        "uri url iri uri-reference iri-reference": lambda word, n: (
            f"https://example.com/{quote(word.replace(' ', '-'))}{n or ''}"
        ),
        "uri-template": lambda _, n: f"https://example.com/items{n or ''}/{{id}}",
        "uuid guid": lambda word, n: f"{fingerprint(word)}-5717-4562-b3fc-2c963f66{n:04x}",
        "byte base64": lambda word, n: b64encode(f"{word}{n or ''}".encode()).decode(),
        "json-pointer": lambda _, n: f"/items/{n}",
        "relative-json-pointer": lambda _, n: f"0/items/{n}",
        "regex": lambda _, n: f"^a{{{n + 1}}}$",
        "int32 int64 uint32 uint64 integer": lambda _, n: f"{n + 1}",
        "decimal double float number": lambda _, n: f"{n + 1}.5",
        "phone": lambda _, n: f"+1202555{100 + n:04}",
    }.items()
    for name in names.split()
}
# Where there is no format, the last word of a property's name suggests one.
_FORMAT_BY_WORD = {
    "at": "date-time",
    "timestamp": "date-time",
    "href": "uri",
    "link": "uri",
    "ip": "ipv4",
} | {word: word for word in ("date", "email", "hostname", "phone", "uri", "url", "uuid")}


def strings(schema: String, name: str) -> Iterator[str]:
    """Yield candidate strings for the property `name`."""
    min_length, max_length = schema.min_length, schema.max_length
    if min_length > STRING_CHARACTERS:
        return
    words = snake(name).replace("_", " ") or "text"
    make = _FORMATS.get(schema.format or _FORMAT_BY_WORD.get(words.rpartition(" ")[2], ""))

    def plain(index: int) -> str:
        suffix = str(index or "")
        stem = words.ljust(min_length - len(suffix), "x")
        if max_length is None:
            return stem + suffix
        return (stem[: max(max_length - len(suffix), 0)] + suffix)[:max_length]

    if schema.patterns:
        yield from (make(words, index) for index in range(2) if make)
        yield plain(0)
        for pattern in schema.patterns:
            yield from generate_strings(pattern, min_length, max_length)
        return
    longest = STRING_CHARACTERS if max_length is None else max_length
    if make and min_length <= len(make(words, 0)) <= longest:
        yield from (make(words, index) for index in range(CANDIDATES // 4))
    else:
        make = None
        yield from map(plain, range(CANDIDATES // 4))
    # Another member of a union, or a condition, may rule out all but the shortest or longest strings.
    if not (make and schema.format):
        yield from ("x" * min_length, "x" * min(max_length or min_length + 100, STRING_CHARACTERS))
    yield from (make(words, index) if make else plain(index) for index in range(CANDIDATES // 4, ARRAY_ITEMS))


def numbers(schema: Number) -> Iterator[float]:
    """Yield candidate numbers: multiples of a step, starting near 1 or at the nearest bound."""
    lows = [as_fraction(bound) for bound in (schema.minimum, schema.exclusive_minimum) if bound is not None]
    highs = [as_fraction(bound) for bound in (schema.maximum, schema.exclusive_maximum) if bound is not None]
    low, high = max(lows, default=None), min(highs, default=None)
    steps = [as_fraction(step) for step in schema.multiples]
    if schema.integer:
        steps.append(Fraction(1))
    if steps:
        step = Fraction(math.lcm(*(s.numerator for s in steps)), math.gcd(*(s.denominator for s in steps)))
    elif low is not None and high is not None and high - low < 2:
        step = (high - low) / 4 or abs(low) or Fraction(1)
    else:
        step = Fraction(1, 2)
    first = -math.inf if low is None else math.ceil(low / step)
    last = math.inf if high is None else math.floor(high / step)
    start = int(min(max(math.ceil((1 if steps else Fraction(3, 2)) / step), first), last))
    near = (start + sign * distance for distance in count(1) for sign in (1, -1))
    far = [int(end) for end in (first, last, start + 1000, start - 1000) if abs(end) != math.inf]
    for factor in (start, *islice(near, 8), *far):
        yield _as_js_number(factor * step)
    yield from (
        _as_js_number(factor * step) for factor in islice(near, 2 * ARRAY_ITEMS) if first <= factor <= last
    )


def as_fraction(number: float) -> Fraction:
    """Return a number exactly as it is written in decimal, so that 0.3 is a multiple of 0.1."""
    return Fraction(repr(number))


def _as_js_number(number: Fraction) -> float:
    """Return a fraction as the number that JavaScript will hold."""
    return int(number) if number.denominator == 1 and abs(number) <= 2**53 else float(number)
