"""Bodies that are a sequence of unnamed parts, such as `multipart/mixed`."""

import binascii
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from .encoding import (
    Decoder,
    Encoder,
    File,
    Source,
    charset,
    header_value,
    joined,
    json_text,
    part_pieces,
)
from .limits import FORM_FIELDS
from .sequences import parsed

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

    @property
    def held_bytes(self) -> int:
        return len(self._buffer)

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

    def encode(self, value: Any) -> tuple[dict[str, str], Source]:
        """Return the headers and the content of a part."""
        if isinstance(value, bytes | File):
            return self._from_file(value)
        if isinstance(value, str) and self.text:
            is_bare = not (value.isascii() or "charset=" in self.text.lower())
            media_type = f"{self.text}; charset=utf-8" if is_bare else self.text
            return {"Content-Type": media_type}, value.encode(charset(media_type))
        if not self.json:
            raise ValueError(f"A part must be {'a string' if self.text else 'a file'}.")
        return {"Content-Type": self.json}, json_text(value).encode()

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

    def _from_file(self, value: bytes | File) -> tuple[dict[str, str], Source]:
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
        return headers, value if isinstance(value, bytes) else value.source


class Parts(NamedTuple):
    """The framing of a multipart sequence."""

    positions: Sequence[Part]
    """The first parts, and last what holds for all further ones."""
    file: Callable[..., File] | None = None
    """The class of the files that are read."""

    def decoder(self, content_type: str, most_bytes: int) -> Decoder:
        """Return a reader of one body, which holds at most `most_bytes` of an unfinished part."""
        return _Parts(Splitter(content_type), self._each(), self.file, most_bytes)

    def encoder(self, content_type: str) -> Encoder:
        """Return a writer of one body."""
        first, parts, boundary = self.positions[0], self._each(), os.urandom(16).hex()
        return Encoder(
            _announced(content_type, boundary, first.json or first.text or first.file),
            lambda item: joined(_pieces(boundary, *next(parts).encode(item))),
            f"--{boundary}--\r\n".encode(),
        )

    def read(self, content: bytes, content_type: str) -> list[Any]:
        decoder = self.decoder(content_type, len(content) + 1)
        items = list(islice(chain(decoder.feed(content), decoder.finish()), FORM_FIELDS + 1))
        if len(items) > FORM_FIELDS:
            raise ValueError(f"it may have {FORM_FIELDS} parts")
        return items

    def pieces(self, items: Iterable[Any], content_type: str) -> tuple[list[Source], str]:
        parts = [part.encode(item) for item, part in zip(items, self._each(), strict=False)]
        boundary, root = os.urandom(16).hex(), parts[0][0]["Content-Type"] if parts else ""
        pieces = [piece for part in parts for piece in _pieces(boundary, *part)]
        return [*pieces, f"--{boundary}--\r\n".encode()], _announced(content_type, boundary, root)

    def write(self, items: Iterable[Any], content_type: str) -> tuple[bytes, str]:
        pieces, content_type = self.pieces(items, content_type)
        return joined(pieces), content_type

    def _each(self) -> Iterator[Part]:
        return chain(self.positions, repeat(self.positions[-1]))


class _Parts(Decoder):
    def __init__(
        self, splitter: Splitter, parts: Iterator[Part], file: Callable[..., File] | None, most_bytes: int
    ) -> None:
        self._splitter, self._parts, self._most_bytes = splitter, parts, most_bytes
        self._file: Callable[..., Any] = file or (lambda content, *_: content)

    def feed(self, chunk: bytes) -> Iterator[Any]:
        for raw in self._splitter.feed(chunk):
            yield next(self._parts).decode(raw, self._file)
        if self._splitter.held_bytes > self._most_bytes:
            raise ValueError(f"a part has more than {self._most_bytes} bytes")

    def finish(self) -> Iterator[Any]:
        self._splitter.finish()
        yield from ()


def _announced(content_type: str, boundary: str, root: str) -> str:
    """Return a body's `Content-Type`. `root` is the media type of its first part."""
    content_type = _BOUNDARY.sub("", content_type)
    if root and re.match(r"(?i)multipart/related(?!.*;\s*type=)", content_type):
        content_type += f"; type={json.dumps(root.partition(';')[0])}"
    return f"{content_type}; boundary={boundary}"


def _pieces(boundary: str, headers: Mapping[str, str], source: Source) -> list[Source]:
    return part_pieces(boundary, "".join(_header_line(name, text) for name, text in headers.items()), source)


def _raw_part(raw: bytes) -> RawPart:
    head, *content = _BLANK_LINE.split(raw, maxsplit=1)
    lines = re.sub(r"\r?\n[ \t]", " ", head.decode(errors="replace")).split("\n")
    fields = (line.partition(":") for line in lines if ":" in line)
    return RawPart({name.strip().lower(): text.strip() for name, _, text in fields}, b"".join(content))


def _header_line(name: str, text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError(f"{name!a} is not the name of a header.")
    return f"{name}: {header_value(name, text)}\r\n"
