"""Formats a response for a model. It is never validated against the schema."""

import re
from contextlib import suppress
from itertools import takewhile

import msgspec
from msgspec import Raw, Struct

from retinue.codegen.generators.python_http.runtime.encoding import charset
from retinue.codegen.generators.python_http.runtime.parts import Splitter
from retinue.codegen.generators.python_http.runtime.sequences import Framing
from retinue.core.ports.tools import Output
from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.selecting import select

_SHOWN_HEADERS = re.compile("location|link|retry-after|www-authenticate|x-total-count|x-next-page|etag|allow")
_ONE_JSON_TEXT = re.compile(r"(?<!nd)json(?![l-])")
_SEQUENCE_TYPES = {
    "data": re.compile("event-stream"),
    "lines": re.compile(r"jsonl|ndjson|json-lines|stream\+json"),
    "records": re.compile("json-seq"),
}
_GATEWAY_STATUSES = (502, 504)


class ApiResponse(Struct, frozen=True):
    status: int
    reason: str
    headers: dict[str, str]
    """The headers, by lowercase name."""
    content: bytes
    cut: str = ""
    """Why the content is incomplete, if it is."""


class NoResponseError(Exception):
    """A request got no response. `was_sent` says whether the server may have received it."""

    def __init__(self, why: str, *, was_sent: bool) -> None:
        super().__init__(why)
        self.was_sent = was_sent


class _GraphqlReply(Struct):
    data: dict[str, Raw] | None = None
    errors: list[Raw] | None = None


def format_response(response: ApiResponse, operation: ApiOperation, fields: str, *, is_write: bool) -> Output:
    """Return a response as a tool's output, with its body trimmed to the `fields` that were selected."""
    error = "http_error" if response.status >= 400 else None
    body = _as_json(_items(response, operation.framing) or response.content)
    is_not_json = body is None and bool(response.content)
    shown = {
        name: text
        for name, text in response.headers.items()
        if _SHOWN_HEADERS.fullmatch(name)
        or (name == "content-type" and is_not_json)
        or (operation.method == "HEAD" and name != "set-cookie")
    }
    notes = list(_notes(response, is_write=is_write))
    if body is not None and operation.graphql and not error:
        body, error = _graphql_field(body, operation.path)
    if fields and body is not None and not error:
        body, note = select(body, fields)
        if note:
            notes.append(note)
    elif (
        is_not_json
        and not response.cut
        and (fields or _ONE_JSON_TEXT.search(operation.accept) or operation.graphql)
    ):
        notes.append("This is not JSON.")
    head = [f"HTTP {response.status} {response.reason}".strip(), *(f"{k}: {v}" for k, v in shown.items())]
    text = _as_text(response) if body is None else body.decode(errors="replace")
    return Output("\n".join([*head, *(f"[{note}]" for note in notes), "", text]).rstrip("\n"), error)


def _notes(response: ApiResponse, *, is_write: bool) -> list[str]:
    notes = [f"The body is cut short: {response.cut}."] if response.cut else []
    if 300 <= response.status < 400 and "location" in response.headers:
        notes.append("The redirect was not followed.")
    if is_write and response.status in _GATEWAY_STATUSES:
        notes.append("The server behind the gateway may have acted. Find out before you send this again.")
    return notes


def _items(response: ApiResponse, kind: str) -> bytes | None:
    """Return a sequence's items as one JSON array, or None if the body is not a sequence of JSON texts."""
    media_type = response.headers.get("content-type", "")
    if not (kind and _SEQUENCE_TYPES[kind].search(media_type.lower())):
        return None
    if kind == "data":
        # The events are read as text, so that numbers stay as they were written.
        content = response.content.decode(errors="replace").encode()
        events = Framing("events").decoder("text/event-stream", len(content)).feed(content)
        texts = (event["data"].strip() for event in events)
        pieces = [text.encode() for text in takewhile("[DONE]".__ne__, texts)]
    else:
        pieces = response.content.split(b"\n" if kind == "lines" else b"\x1e")
        if response.cut and _as_json(pieces[-1]) is None:
            pieces.pop()
    items = [_as_json(piece) for piece in pieces if piece.strip()]
    return b"[%b]" % b",".join(filter(None, items)) if items and all(items) else None


def _as_json(content: bytes) -> bytes | None:
    """Return JSON without whitespace and with its numbers as written, or None if it is not JSON."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        return msgspec.json.format(content.removeprefix(b"\xef\xbb\xbf"), indent=-1)
    return None


def _graphql_field(body: bytes, name: str) -> tuple[bytes, str | None]:
    """Return a GraphQL root field's value, or else the whole body, with an error code if it has errors."""
    with suppress(msgspec.DecodeError, UnicodeError):
        reply = msgspec.json.decode(body, type=_GraphqlReply)
        if reply.errors:
            return body, "graphql_error"
        if reply.data and name in reply.data:
            return bytes(reply.data[name]), None
    return body, None


def _as_text(response: ApiResponse) -> str:
    """Return a body as text. Each part is judged alone, so that a file does not hide the others."""
    media_type = response.headers.get("content-type", "")
    if media_type.lower().startswith("multipart/"):
        with suppress(ValueError):
            splitter = Splitter(media_type)
            parts = list(splitter.feed(response.content))
            splitter.finish()
            return "\n\n".join(
                "\n".join([f"[Part {number}]", *map(": ".join, headers.items()), ""])
                + f"\n{_readable(content, headers.get('content-type', ''))}"
                for number, (headers, content) in enumerate(parts, 1)
            ) or _readable(response.content, media_type)
    return _readable(response.content, media_type)


def _readable(content: bytes, media_type: str) -> str:
    try:
        text = content.decode(charset(media_type), errors="replace")
    except (LookupError, ValueError):
        text = content.decode(errors="replace")
    start = text[:4096]
    if "\0" in start or start.count("\ufffd") > len(start) // 10 + 1:
        return f"[{len(content):,} bytes that are not text.]"
    return text
