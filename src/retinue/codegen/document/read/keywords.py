"""Reading single keywords leniently: an invalid one is left out, with a warning."""

import math
import re
from collections.abc import Iterable
from typing import Any

from msgspec import UNSET
from msgspec.json import encode

from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.schemas import Notes, Number, String
from retinue.codegen.document.model.values import normalize_number
from retinue.codegen.document.patterns import Pattern, parse_pattern

Raw = dict[str, Any]
NOTES = frozenset({"description", "title", "deprecated", "readOnly", "writeOnly", "default"})
_RARE_NOTES = NOTES - {"description"}
_NO_BOUND = 2**53
_TRUE = (True, "true")


def text_of(value: object) -> str:
    """Return a value as text. An integer counts too, since YAML reads `title: 2048` as a number."""
    return value.strip() if isinstance(value, str) else str(value) if type(value) is int else ""


def unquoted(value: Any) -> Any:
    """Return the number or flag that a string spells, or any other value as it is."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if re.fullmatch(r"[-+]?[0-9]{1,308}", text):
        return int(text)
    if re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?", text) and math.isfinite(float(text)):
        return float(text)
    return {"true": True, "false": False}.get(text, value)


def notes_of(raw: Raw) -> Notes:
    """Return the annotations of a schema that has at least one of the keywords in `NOTES`."""
    get = raw.get
    if _RARE_NOTES.isdisjoint(raw):
        description = raw["description"]
        if type(description) is str:
            return Notes(description.strip())
    return Notes(
        text_of(get("description")),
        text_of(get("title")),
        get("deprecated") in _TRUE,
        get("readOnly") in _TRUE,
        get("writeOnly") in _TRUE,
        get("default", UNSET),
    )


def format_of(raw: Raw) -> str | None:
    """Return a string's format. OpenAPI 3.1 marks a file by its media type, which counts as `binary`."""
    if "contentMediaType" in raw and "contentEncoding" not in raw:
        return "binary"
    return text_of(raw["format"]) or None if "format" in raw else None


class Keywords:
    """Reads validation keywords, and warns of those that cannot be enforced."""

    def __init__(self, issues: list[Issue]) -> None:
        self._issues = issues
        self.unenforced_count = 0
        """The number of keywords that have been left out so far."""
        self.number_formats: set[str] = set()

    def unenforced(self, at: str, keyword: str, why: str) -> None:
        """Warn that a keyword is left out."""
        self.unenforced_count += 1
        self._issues.append(Issue("warning", at, f"`{keyword}` is not enforced: {why}."))

    def string(self, raw: Raw, at: str) -> String:
        pattern = self.pattern(raw["pattern"], at, "pattern") if "pattern" in raw else None
        least, most = self.count(raw, at, "minLength"), self.count(raw, at, "maxLength")
        return String(
            at,
            False,
            None,
            format_of(raw),
            least or 0,
            most,
            (pattern,) if pattern else (),
        )

    def number(self, raw: Raw, at: str, *, integer: bool) -> Number:
        low, above = self._bounds(raw, at, "minimum", "exclusiveMinimum")
        high, below = self._bounds(raw, at, "maximum", "exclusiveMaximum")
        step = self._number(raw, at, "multipleOf")
        if step is not None and step <= 0:
            self.unenforced(at, "multipleOf", "it is not above zero")
        steps = (step,) if step and step > 0 else ()
        format = text_of(raw.get("format")) or None
        if format and not integer:
            self.number_formats.add(format)
        return Number(at, False, None, format, integer, low, high, above, below, steps)

    def count(self, raw: Raw, at: str, keyword: str) -> int | None:
        """Read a keyword that holds a count, such as `minLength`. A huge maximum counts as none."""
        value = self._number(raw, at, keyword)
        if value is None:
            return None
        if not isinstance(value, int) or value < 0:
            self.unenforced(at, keyword, f"{value} is not a count")
            return None
        if value > _NO_BOUND and keyword.startswith("max"):
            return None
        return min(value, _NO_BOUND)

    def pattern(self, source: object, at: str, keyword: str) -> Pattern | None:
        try:
            if isinstance(source, str):
                return parse_pattern(self._without_slashes(source, at))
            self.unenforced(at, keyword, "it is not a string")
        except ValueError as error:
            self.unenforced(at, keyword, str(error).rstrip("."))
        return None

    def flag(self, raw: Raw, at: str, keyword: str) -> bool:
        value = self._unquoted(raw, at, keyword) if keyword in raw else False
        if not isinstance(value, bool):
            self.unenforced(at, keyword, "it is neither `true` nor `false`")
        return value is True

    def names(self, value: object, at: str, keyword: str, keys: Iterable[str] = ()) -> tuple[str, ...]:
        if isinstance(value, list):
            return tuple([name if type(name) is str else _key_of(name, keys) for name in value])
        if value:
            self.unenforced(at, keyword, "it is not a list of names")
        return ()

    def _bounds(self, raw: Raw, at: str, keyword: str, exclusive: str) -> tuple[float | None, float | None]:
        bound = self._number(raw, at, keyword)
        if exclusive not in raw:
            return bound, None
        if isinstance(unquoted(raw[exclusive]), bool):  # as before OpenAPI 3.1
            return (None, bound) if self.flag(raw, at, exclusive) else (bound, None)
        return bound, self._number(raw, at, exclusive)

    def _number(self, raw: Raw, at: str, keyword: str) -> float | None:
        if raw.get(keyword) is None:
            return None
        value = self._unquoted(raw, at, keyword)
        if type(value) in (int, float) and abs(value) <= 1.7976931348623157e308 and not math.isnan(value):
            number: float = normalize_number(value)
            return number
        self.unenforced(at, keyword, "it is not a finite number")
        return None

    def _unquoted(self, raw: Raw, at: str, keyword: str) -> Any:
        value = unquoted(raw[keyword])
        if value is not raw[keyword]:
            message = f"`{keyword}` is in quotes, and is read as {encode(value).decode()}."
            self._issues.append(Issue("info", at, message))
        return value

    def _without_slashes(self, source: str, at: str) -> str:
        """Return the pattern inside a JavaScript literal, if an anchor shows that it is one."""
        if not (found := re.fullmatch(r"/(\^.*|.*[^\\]\$)/([gisu]*)", source)):
            return source
        self._issues.append(Issue("info", at, "A pattern between slashes is read as the pattern inside."))
        return "".join(f"(?{flag})" for flag in "is" if flag in found[2]) + found[1]


def _key_of(name: object, keys: Iterable[str]) -> str:
    """Return the property key that a name which is not text stands for.

    YAML reads `required: [010]` as a number, but keeps the spelling of the property's key.
    """
    from retinue.codegen.document.load.yaml.scalars import plain_value

    for key in keys:
        value = plain_value(key)
        if type(value) is type(name) and value == name:
            return key
    return encode(name).decode()


def table(raw: Raw, at: str, keyword: str) -> Raw:
    """Return the object under `keyword`, or an empty one. Raise `DocumentError` for any other type."""
    value = raw.get(keyword)
    if value and not isinstance(value, dict):
        raise DocumentError(f"{at}/{keyword}", f"`{keyword}` must be an object.")
    return value or {}


def sequence(raw: Raw, at: str, keyword: str) -> list[Any]:
    """Return the list under `keyword`, or an empty one. Raise `DocumentError` for any other type."""
    value = raw.get(keyword)
    if value and not isinstance(value, list):
        raise DocumentError(f"{at}/{keyword}", f"`{keyword}` must be a list.")
    return value or []
