"""Writes requests from plain data: dicts, lists, strings, numbers, booleans, bytes and files.

It needs only the standard library. A value that would arrive as something else raises `ValueError`.
"""

import codecs
import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import IO, Any, NamedTuple, Protocol, TypeAlias, runtime_checkable
from urllib.parse import quote, unquote

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
# These Python codecs are not real charsets. Punycode takes hours to read a few megabytes.
_NO_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")
_RESERVED = ":/?@!$'()*,;="
_SLASH = re.compile(r"/(?![^{}]*\})")
_MARK = os.urandom(16).hex()
"""Starts a string that stands for a number. It is never sent."""

Source: TypeAlias = bytes | os.PathLike[str] | IO[bytes]
"""Bytes, or where to read them."""


class Slot(NamedTuple):
    """A parameter, or a field of a form."""

    place: str
    """path, query, header, cookie or form."""
    name: str
    shape: Any = "string"
    """How to decode it: a JSON type's name, `[item]`, `{name: shape, ...: others}` or a tuple of options."""
    style: str = ""
    explode: bool | None = None
    allow_reserved: bool = False
    json: bool = False
    media_type: str = ""
    pattern: str = ""
    """For a path parameter that keeps its slashes, the regular expression that it must match."""
    fields: Sequence["Slot"] = ()
    """For a query string that is a form with its own encodings, the fields of that form."""

    @property
    def is_named(self) -> bool:
        return self.place not in ("path", "header")

    @property
    def explodes(self) -> bool:
        return self.is_named if self.explode is None else self.explode


class Scheme(NamedTuple):
    """A way to prove who is calling."""

    kind: str
    """bearer, basic, key, or other, which sends nothing."""
    place: str = "header"
    parameter: str = "Authorization"


class Server(NamedTuple):
    """An address, which may have variables in braces."""

    url: str
    defaults: Mapping[str, str] = {}
    choices: Mapping[str, Sequence[str]] = {}

    def address(self, variables: Mapping[str, str]) -> str:
        values = {**self.defaults, **variables}
        for name, allowed in self.choices.items():
            if name in variables and variables[name] not in allowed:
                raise ValueError(f"The server variable `{name}` must be one of: {', '.join(allowed)}.")
        return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), self.url)


@runtime_checkable
class File(Protocol):
    @property
    def source(self) -> Source: ...
    @property
    def name(self) -> str: ...
    @property
    def media_type(self) -> str | None: ...


class Encoder(NamedTuple):
    """Writes a sequence one item at a time."""

    content_type: str
    item: Callable[[Any], bytes]
    end: bytes = b""
    """What follows the last item."""


class Decoder(Protocol):
    """Reads a sequence as its bytes arrive. It raises `ValueError` for what cannot be read."""

    is_done: bool = False
    """Whether the body has said that no item follows."""
    event: str = ""
    """The name of the event that the latest item came in, if the item does not hold it."""
    parse: Callable[[str], Any] | None = None
    """A faster parser of JSON. It need not take all that the standard one does."""

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """Yield the items that a chunk completes."""
        ...

    def finish(self) -> Iterator[Any]:
        """Yield the items that the end of the body completes."""
        ...


def encode_target(path: str, values: Iterable[tuple[Slot, Any]]) -> tuple[str, dict[str, str]]:
    """Return the path with its query, and the headers. `path` is already escaped, and may end in a query."""
    places: dict[str, list[str]] = {"query": [], "cookie": []}
    in_path, headers = {}, {}
    for slot, value in values:
        if slot.place == "path":
            in_path[slot.name] = _in_path(slot, value)
        elif slot.style == "querystring":
            if value is not None:
                places["query"].append(_escaped(slot, json_text(value) if slot.json else value))
        elif slot.place != "header":
            for name, written in _named(slot, value):
                if is_quoted(written):
                    raise ValueError(f"The cookie `{slot.name}` is between quotes, which a server removes.")
                places[slot.place].append(f"{name}={written}")
        elif (text := _unnamed(slot, value)) is not None:
            headers[slot.name] = header_value(slot.name, text)
    if places["cookie"]:
        headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), *places["cookie"]]))
    path, _, fixed = path.partition("?")
    target = "/".join(_segment(one, in_path) for one in _SLASH.split(path)) if in_path else path
    query = "&".join(filter(None, [fixed, *places["query"]]))
    return f"{target}?{query}" if query else target, headers


def encode_credential(name: str, scheme: Scheme, secret: Any) -> tuple[Slot, str]:
    """Return a credential as a value for `encode_target`."""
    slot = Slot(scheme.place, scheme.parameter)
    match scheme.kind, secret:
        case "basic", [str(user), str(password)] if ":" not in user:
            return slot, f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
        case "bearer", str():
            return slot, f"Bearer {secret}"
        case "key", str():
            return slot, secret
    wanted = "a user without a colon, and a password" if scheme.kind == "basic" else "a string"
    raise ValueError(f"The credential `{name}` must be {wanted}.")


def encode_body(medium: str, content_type: str, value: Any, fields: Sequence[Slot] = ()) -> tuple[bytes, str]:
    """Return a body's content and its type. `medium` is json, form, multipart, text or binary."""
    pieces, content_type = encode_pieces(medium, content_type, value, fields)
    return joined(pieces), content_type


def encode_pieces(
    medium: str, content_type: str, value: Any, fields: Sequence[Slot] = ()
) -> tuple[list[Source], str]:
    """Like `encode_body`, but return the content in pieces, with its files unread."""
    if medium == "json":
        return [json_text(value).encode()], content_type
    if medium == "text" and isinstance(value, str):
        return [value.encode(charset(content_type))], content_type
    if medium in ("text", "binary") and isinstance(value, bytes | File):
        return [value if isinstance(value, bytes) else value.source], content_type
    if medium in ("text", "binary") or not isinstance(value, dict):
        wanted = {"text": "a string", "binary": "bytes or a file"}.get(medium, "an object")
        raise ValueError(f"A body of type {content_type} must be {wanted}, not {type(value).__name__}.")
    members = _members(fields, value)
    if medium == "form":
        pairs = (f"{name}={text}" for slot, member in members for name, text in _named(slot, member))
        return ["&".join(pairs).encode()], content_type
    boundary = os.urandom(16).hex()
    parts = (part for slot, member in members for part in _parts(slot._replace(place="part"), member))
    pieces = [piece for head, source in parts for piece in part_pieces(boundary, head, source)]
    return [*pieces, f"--{boundary}--\r\n".encode()], f"multipart/form-data; boundary={boundary}"


def json_text(value: Any, *, in_ascii: bool = False) -> str:
    """Return plain data as JSON, in which a `Decimal` is a number with all its digits."""
    text = _ENCODERS[in_ascii].encode(value)
    return re.sub(f'"{_MARK}([^"]*)"', r"\1", text) if _MARK in text else text


def _marked(value: object) -> str:
    if not (isinstance(value, Decimal) and value.is_finite()):
        raise TypeError(f"JSON has no such {type(value).__name__}.")
    return f"{_MARK}{value}"


_ENCODERS = {
    in_ascii: json.JSONEncoder(ensure_ascii=in_ascii, allow_nan=False, separators=(",", ":"), default=_marked)
    for in_ascii in (False, True)
}


def part_pieces(boundary: str, head: str, source: Source) -> list[Source]:
    """Return one part of a multipart body. Each line of `head` has its line break."""
    return [f"--{boundary}\r\n{head}\r\n".encode(), source, b"\r\n"]


def joined(pieces: Iterable[Source]) -> bytes:
    """Return the bytes of some pieces, reading those that are files."""
    return b"".join(map(_read, pieces))


def header_value(name: str, text: str) -> str:
    """Return `text` if it is valid in a header. The error omits the text, since it may be a credential."""
    if not (text.isascii() and text.isprintable()) or text != text.strip():
        raise ValueError(f"The header `{name}` must be printable ASCII, with no space at either end.")
    return text


def is_quoted(cookie: str) -> bool:
    """Whether a cookie's value is between double quotes, which a server removes."""
    return len(cookie) > 1 and cookie[0] == cookie[-1] == '"'


def charset(content_type: str) -> str:
    """Return the charset of a media type, UTF-8 by default. Raises `LookupError` for an unknown one."""
    found = re.search(r'(?i);\s*charset="?([\w.:-]+)', content_type)
    name = found[1] if found else "utf-8"
    if codecs.lookup(name).name in _NO_CHARSETS:
        raise LookupError(f"unknown encoding: {name}")
    return name


def _read(source: Source) -> bytes:
    if isinstance(source, os.PathLike):
        with open(source, "rb") as file:
            return file.read()
    return source if isinstance(source, bytes) else source.read()


def _members(fields: Sequence[Slot], form: dict[str, Any]) -> list[tuple[Slot, Any]]:
    known = {slot.name: slot for slot in fields}
    return [(known.get(name) or Slot("form", name), member) for name, member in form.items()]


def _in_path(slot: Slot, value: Any) -> str:
    text = _unnamed(slot, value) or ""
    if not (slot.pattern and text):
        return text
    if not re.fullmatch(slot.pattern, text := text.replace("%2F", "/")):
        raise ValueError(f"`{slot.name}` must match `{slot.pattern}`: any other value is another address.")
    return text


def _segment(template: str, texts: Mapping[str, str]) -> str:
    filled = PLACEHOLDER.sub(lambda found: texts.get(found[1], ""), template)
    for segment in map(unquote, filled.removesuffix("/").split("/")) if filled != template else ():
        if segment in ("", ".", ".."):
            raise ValueError(f"`{template}` in the path cannot be {segment!r}: that is another address.")
    return filled


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json_text(value)


def _present(value: Any) -> Any:
    """Return a value without its null members, or None if nothing is left."""
    if isinstance(value, dict):
        return {key: member for key, member in value.items() if member is not None} or None
    return ([item for item in value if item is not None] or None) if isinstance(value, list) else value


def _escaped(slot: Slot, value: Any, delimiters: str = "") -> str:
    text, is_raw = _text(value), slot.place in ("header", "part") or slot.style == "cookie"
    for delimiter in delimiters:
        if delimiter in text and (is_raw or delimiter in " |[]"):
            raise ValueError(f"An item of `{slot.name}` holds {delimiter!r}, which is a delimiter there.")
    if slot.style == "cookie" and ";" in text:
        raise ValueError(f"The cookie `{slot.name}` holds ';', which would start another.")
    if is_raw:
        return text if slot.place == "part" else header_value(slot.name, text)
    spared = "".join(one for one in _RESERVED if one not in delimiters) if slot.allow_reserved else ""
    text = quote(text, safe=spared)
    return text.replace(".", "%2E") if slot.style == "label" and slot.explodes else text


def _name(slot: Slot, text: str) -> str:
    if slot.style == "cookie":
        return _escaped(slot, text, "=")
    return text if slot.place == "part" else quote(text, safe="")


def _joined(slot: Slot, value: Any) -> str:
    """Encode a value that is not exploded as one delimited text."""
    if not isinstance(value, dict | list):
        return _escaped(slot, value)
    delimiter = DELIMITERS.get(slot.style, ",")
    items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
    written = delimiter if delimiter == "," else _name(slot, delimiter)
    return written.join(_escaped(slot, item, delimiter) for item in items)


def _unnamed(slot: Slot, value: Any) -> str | None:
    """Encode a value in the style simple, label or matrix."""
    if slot.json and value is not None:
        return _escaped(slot, json_text(value, in_ascii=slot.place == "header"))
    if (value := _present(value)) is None:
        return None
    if slot.style == "matrix":
        return "".join(f";{name}={text}".removesuffix("=") for name, text in _named(slot, value))
    start = "." if slot.style == "label" else ""
    if slot.explodes and isinstance(value, dict):
        pairs = (f"{_escaped(slot, key, ',=')}={_escaped(slot, one, ',')}" for key, one in value.items())
        return start + (start or ",").join(pairs)
    is_spread = slot.explodes and isinstance(value, list)
    texts = [_escaped(slot, item, ",") for item in value] if is_spread else [_joined(slot, value)]
    return start + (start or ",").join(texts)


def _named(slot: Slot, value: Any) -> list[tuple[str, str]]:
    """Encode a value as fields, in any style but simple and label."""
    pairs: Iterable[tuple[str, Any]]
    if slot.json and value is not None:
        items = value if slot.explodes and isinstance(value, list) else [value]
        pairs = [(slot.name, json_text(item)) for item in items]
    elif (value := _present(value)) is None:
        return []
    elif slot.fields and isinstance(value, dict):
        return [pair for field, member in _members(slot.fields, value) for pair in _named(field, member)]
    elif slot.style == "deepObject":
        pairs = _nested(slot, slot.name, value)
    elif not slot.explodes:
        return [(_name(slot, slot.name), _joined(slot, value))]
    else:
        members = value if isinstance(value, dict) else {slot.name: value}
        lists = ((name, one if isinstance(one, list) else [one]) for name, one in members.items())
        pairs = ((name, item) for name, items in lists for item in items if item is not None)
    return [(_name(slot, name), _escaped(slot, member)) for name, member in pairs]


def _nested(slot: Slot, name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if not re.fullmatch(r"[^\[\]]+", str(key)):
                raise ValueError(f"A key in `{slot.name}` can neither be empty nor hold a bracket: {key!r}.")
            yield from _nested(slot, f"{name}[{key}]", member)
    elif value is not None:
        yield name, value


def _parts(slot: Slot, value: Any) -> Iterator[tuple[str, Source]]:
    """Yield the head and the content of each part for a field."""
    items = value if isinstance(value, list) else [value]
    if not any(isinstance(item, bytes | File) for item in items):
        media_type = slot.media_type or ("application/json" if slot.json else "")
        yield from ((_head(name, None, media_type), text.encode()) for name, text in _named(slot, value))
        return
    usual = slot.media_type or "application/octet-stream"
    for item in items:
        if isinstance(item, bytes):
            yield _head(slot.name, "file", usual), item
        elif isinstance(item, File):
            yield _head(slot.name, item.name, item.media_type or usual), item.source
        else:
            yield from _parts(slot, item)


def _head(name: str, file_name: str | None, media_type: str) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\r\n]', lambda found: quote(found[0]), text.replace("\\", "\\\\")) + '"'

    head = f"Content-Disposition: form-data; name={quoted(name)}"
    if file_name is not None:
        head += f"; filename={quoted(file_name)}"
    if media_type:
        head += f"\r\nContent-Type: {header_value('Content-Type', media_type)}"
    return f"{head}\r\n"
