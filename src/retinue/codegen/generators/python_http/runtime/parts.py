"""Bodies that are a sequence of unnamed parts, such as `multipart/mixed`."""

import binascii
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from .encoding import File, charset, header_value
from .limits import FORM_FIELDS
from .sequences import parsed, written

_BOUNDARY = re.compile(r'(?i);\s*boundary=(?:"([^"]{1,200})"|([^;\s"]{1,200}))')
_FILE_NAME = re.compile(r"""(?i);\s*filename(?:\*=utf-8'[^']*'([^;\s]*)|="([^"]*)"|=([^;\s]*))""")
_JSON = re.compile(r"(?i)[^;]*[/+.-]json\s*(?:;|$)")
_TEXT = re.compile(r"(?i)text/|[^;]*[/+](?:xml|ya?ml|javascript)\s*(?:;|$)")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_PADDING = 100
_TRANSFERS: dict[str, Callable[[bytes], bytes]] = {
    "base64": binascii.a2b_base64,
    "quoted-printable": binascii.a2b_qp,
}
# These describe one sending of a file, and not the file.
_OWN_HEADERS = ("content-type", "content-length", "content-transfer-encoding", "content-disposition")


class RawPart(NamedTuple):
    headers: dict[str, str]
    """The headers, by lowercase name."""
    content: bytes


class Splitter:
    """Cuts a multipart body into its parts as its chunks arrive."""

    def __init__(self, content_type: str) -> None:
        if not (found := _BOUNDARY.search(content_type)):
            raise ValueError("its Content-Type names no boundary")
        boundary = (found[1] or found[2]).encode()
        self._delimiter = re.compile(
            rb"\n--%s(?:(--)|[ \t]{0,%d}(?=\r?\n))" % (re.escape(boundary), _PADDING)
        )
        self._overlap = len(boundary) + _PADDING + len("\n--\r\n")
        self._buffer, self._searched = bytearray(b"\n"), 0
        self._is_open = self._is_closed = False
        self._is_endless = content_type.lower().startswith("multipart/x-mixed-replace")

    def feed(self, chunk: bytes) -> Iterator[RawPart]:
        """Yield the parts that a chunk completes."""
        self._buffer += b"" if self._is_closed else chunk
        while not self._is_closed and (found := self._delimiter.search(self._buffer, self._searched)):
            raw, was_open = bytes(self._buffer[: found.start()]), self._is_open
            self._is_open, self._is_closed, self._searched = True, bool(found[1]), 0
            del self._buffer[: found.end()]
            if was_open:
                yield _raw_part(raw.removesuffix(b"\r"))
        self._searched = max(0, len(self._buffer) - self._overlap)

    def finish(self) -> None:
        """Raise `ValueError` if the body was cut off."""
        if not (self._is_closed or (self._is_endless and self._is_open)):
            raise ValueError("it lacks the closing boundary")


class Part(NamedTuple):
    """The media type of a part for each kind of value. It is empty for a kind that the part cannot be."""

    json: str = ""
    text: str = ""
    file: str = ""

    def encode(self, value: Any) -> RawPart:
        if isinstance(value, bytes | File):
            return self._from_file(value)
        if isinstance(value, str) and self.text:
            is_bare = not (value.isascii() or "charset=" in self.text.lower())
            media_type = f"{self.text}; charset=utf-8" if is_bare else self.text
            return RawPart({"Content-Type": media_type}, value.encode(charset(media_type)))
        if not self.json:
            raise ValueError(f"A part must be {'a string' if self.text else 'a file'}.")
        return RawPart({"Content-Type": self.json}, written(value).encode())

    def decode(self, raw: RawPart, file: Callable[..., File]) -> Any:
        headers, content = raw
        media_type = headers.get("content-type", "text/plain")
        named = _FILE_NAME.search(headers.get("content-disposition", ""))
        kind = "file" if named and self.file else self._kind(media_type)
        # A string that is not text is described in its encoded form, by `contentEncoding`.
        if kind != "text" or _TEXT.match(media_type):
            content = _TRANSFERS.get(headers.get("content-transfer-encoding", "").lower(), bytes)(content)
        if kind == "file":
            name = (unquote(named[1]) if named[1] else named[2] or named[3]) if named else ""
            others = {key: text for key, text in headers.items() if key not in _OWN_HEADERS}
            return file(content, name or "file", headers.get("content-type"), others)
        text = content.decode(charset(media_type))
        return text if kind == "text" else parsed(text.removeprefix("\ufeff"))

    def _kind(self, media_type: str) -> str:
        if self.json and (_JSON.match(media_type) or (_TEXT.match(self.json) and _TEXT.match(media_type))):
            return "json"
        if self.text and (_TEXT.match(media_type) or not self.file):
            return "text"
        return "file" if self.file else "json"

    def _from_file(self, value: bytes | File) -> RawPart:
        if not self.file:
            raise ValueError("A file is given for a part that cannot be one.")
        given: Mapping[str, str] = getattr(value, "headers", {})
        headers = {"Content-Type": getattr(value, "media_type", None) or self.file}
        name = getattr(value, "name", "file")
        if name != "file" or self.json or self.text:  # a name tells a file from the other kinds
            escaped = quote(name, safe="")
            parameter = f'filename="{name}"' if escaped == name else f"filename*=UTF-8''{escaped}"
            headers["Content-Disposition"] = f"attachment; {parameter}"
        headers |= {key: text for key, text in given.items() if key.lower() not in _OWN_HEADERS}
        return RawPart(headers, value if isinstance(value, bytes) else value.content)


class Parts(NamedTuple):
    """The framing of a multipart sequence."""

    positions: Sequence[Part]
    """The first parts, and last what holds for all further ones."""
    file: Callable[..., File] | None = None
    """The class of the files that are read."""

    def items(self, chunks: Iterable[bytes], content_type: str) -> Iterator[Any]:
        """Yield each item as soon as its part is complete."""
        splitter = Splitter(content_type)
        raws = chain.from_iterable(map(splitter.feed, chunks))
        for raw, part in zip(raws, self._each(), strict=False):
            yield part.decode(raw, self.file or (lambda content, *_: content))
        splitter.finish()

    def read(self, content: bytes, content_type: str) -> list[Any]:
        items = list(islice(self.items([content], content_type), FORM_FIELDS + 1))
        if len(items) > FORM_FIELDS:
            raise ValueError(f"it may have {FORM_FIELDS} parts")
        return items

    def write(self, items: Iterable[Any], content_type: str) -> tuple[bytes, str]:
        raws = [part.encode(item) for item, part in zip(items, self._each(), strict=False)]
        boundary, content_type = os.urandom(16).hex(), _BOUNDARY.sub("", content_type)
        if raws and re.match(r"(?i)multipart/related(?!.*;\s*type=)", content_type):
            content_type += f"; type={json.dumps(raws[0].headers['Content-Type'].partition(';')[0])}"
        pieces = []
        for headers, content in raws:
            head = "".join(_header_line(name, text) for name, text in headers.items())
            pieces += [f"--{boundary}\r\n{head}\r\n".encode(), content, b"\r\n"]
        return b"".join([*pieces, f"--{boundary}--\r\n".encode()]), f"{content_type}; boundary={boundary}"

    def _each(self) -> Iterator[Part]:
        return chain(self.positions, repeat(self.positions[-1]))


def _raw_part(raw: bytes) -> RawPart:
    head, *content = _BLANK_LINE.split(raw, maxsplit=1)
    lines = re.sub(r"\r?\n[ \t]", " ", head.decode(errors="replace")).split("\n")
    fields = (line.partition(":") for line in lines if ":" in line)
    return RawPart({name.strip().lower(): text.strip() for name, _, text in fields}, b"".join(content))


def _header_line(name: str, text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError(f"{name!a} is not the name of a header.")
    return f"{name}: {header_value(name, text)}\r\n"
