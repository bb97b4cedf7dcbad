"""Converts bodies between models and bytes."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote_plus

from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

from .decoding import decode_named, precise_float, split_pairs
from .encoding import (
    Decoder,
    Encoder,
    File,
    Slot,
    Source,
    charset,
    encode_pieces,
    joined,
)
from .limits import FORM_FIELDS
from .masks import Mask, keep
from .values import holds_decimal, plain, with_digits, with_files

_MANY_DIGITS = re.compile("[0-9.]{16}")


def parse_json(text: str | bytes) -> Any:
    return from_json(text, allow_inf_nan=False)


def parse_precise_json(text: str | bytes) -> Any:
    """Like `parse_json`, but a number keeps all its digits, for an API that has decimals."""
    data, text = parse_json(text), text if isinstance(text, str) else text.decode()
    return json.loads(text, parse_float=precise_float) if _MANY_DIGITS.search(text) else data


class Framing(Protocol):
    """How the items of a sequence are set apart in a body."""

    def decoder(self, content_type: str, most_bytes: int) -> Decoder: ...
    def encoder(self, content_type: str) -> Encoder: ...
    def read(self, content: bytes, content_type: str) -> list[Any]: ...
    def pieces(self, items: Iterable[Any], content_type: str) -> tuple[list[Source], str]: ...


class Case(NamedTuple):
    """The fields that a form has when its tag is one of `values`."""

    values: Sequence[str]
    fields: Sequence[Slot] = ()
    others: Any = "any"


@dataclass(frozen=True)
class Body:
    """A body in one media type."""

    medium: str
    """json, form, multipart, text or binary."""
    media_type: str
    model: Callable[[], Any] = lambda: Any
    """A function that returns the model, so that the model is imported only when it is needed."""
    fields: Sequence[Slot] = ()
    others: Any = "any"
    """The shape of a form's other fields."""
    file: Callable[[bytes, str, str | None], File] | None = None
    mask: Mask = keep
    content_type: str = ""
    """The `Content-Type` to send, if `media_type` is a range."""
    framing: Framing | None = None
    """How the items are set apart, if the body is a sequence. The model is then a list."""
    tag: str = ""
    """The field of a form that selects one of the `cases`."""
    cases: Sequence[Case] = ()
    parse: Callable[[str], Any] = parse_json

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.model())

    def suits(self, value: object) -> bool:
        """Whether this media type is the obvious choice for sending `value`."""
        if self.medium in ("text", "binary"):
            return isinstance(value, str if self.medium == "text" else bytes | File)
        if isinstance(model := self.model(), type) and issubclass(model, BaseModel):
            return isinstance(value, model)
        return not isinstance(value, bytes | File) and (
            self.medium == "json" or isinstance(value, BaseModel | dict)
        )

    def to_data(self, value: Any) -> Any:
        if self.medium in ("text", "binary"):
            return value
        if (
            self.framing
            and isinstance(value, list | tuple)
            and essence(self.media_type).startswith("multipart/")
        ):
            files = {index: one for index, one in enumerate(value) if isinstance(one, bytes | File)}
            rest = self._masked([None if index in files else one for index, one in enumerate(value)])
            return [files.get(index, one) for index, one in enumerate(rest)]
        return self._masked(value)

    def _masked(self, value: Any) -> Any:
        if self.medium == "json" and holds_decimal(value):  # Only its model says if it is sent as a number.
            typed = self.adapter.validate_python(value)
            data = self.adapter.dump_python(typed, mode="json", by_alias=True, context={"rounded": []})
            return self.mask(with_digits(value, data))
        return self.mask(with_files(value) if self.medium == "multipart" else plain(value))

    def type_to_send(self, content_type: str | None) -> str:
        return (
            self.content_type or self.media_type
            if content_type is None or "*" in content_type
            else content_type
        )

    def encode(self, data: Any, content_type: str | None) -> tuple[bytes, str]:
        pieces, content_type = self.pieces(data, content_type)
        return joined(pieces), content_type

    def pieces(self, data: Any, content_type: str | None) -> tuple[list[Source], str]:
        """Like `encode`, but return the content in pieces, with its files unread."""
        if self.framing:
            return self.framing.pieces(data, self.type_to_send(content_type))
        case = self._case(data.get(self.tag) if isinstance(data, dict) else None)
        return encode_pieces(self.medium, self.type_to_send(content_type), data, case.fields)

    def decode(self, content: bytes, content_type: str) -> Any:
        """Decode any medium but multipart into plain data.

        Raises `ValueError`, or `LookupError` for an unknown charset.
        """
        if self.medium == "binary":
            return content
        if self.framing:
            return self.framing.read(content, content_type)
        text = content.decode(charset(content_type))
        if self.medium == "text":
            return text
        if self.medium == "json":
            return self.parse(text.removeprefix("\ufeff"))
        if text.count("&") >= FORM_FIELDS:
            raise ValueError(f"a form may have {FORM_FIELDS} fields")
        pairs = split_pairs(text, "&")
        case = self._case(unquote_plus(dict(pairs).get(self.tag, "")))
        return decode_named(case.fields, pairs, unquote_plus, case.others)

    def decode_parts(self, parts: Iterable[tuple[str, str | tuple[bytes, str, str | None]]]) -> Any:
        """Decode multipart parts into plain data.

        Each is a text, or a file's content, name and media type.
        """
        parts = list(parts)
        label = dict(parts).get(self.tag)
        case = self._case(label[0].decode() if isinstance(label, tuple) and self.cases else label)
        textual = {slot.name for slot in case.fields if not re.search("'file'|^'any'", repr(slot.shape))}
        pairs: list[tuple[str, Any]] = []
        for name, part in parts:
            if isinstance(part, str):
                pairs.append((name, part))
            elif name in textual or not self.file:  # a browser sends JSON with a media type as a file
                pairs.append((name, part[0].decode()))
            elif part[0] or part[1]:  # a browser sends an empty, nameless file when none was chosen
                pairs.append((name, self.file(*part)))
        return decode_named(case.fields, pairs, str, case.others)

    def _case(self, label: object) -> Case:
        return next((one for one in self.cases if label in one.values), Case((), self.fields, self.others))


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def body_for(bodies: Sequence[Body], content_type: str) -> Body | None:
    """Return the body that matches a media type most closely, or else the range that is sent as that type."""
    for body in bodies:
        if body.media_type == content_type:
            return body
    bare = essence(content_type)
    kind, suffix = bare.partition("/")[0], bare.rpartition("+")[2]
    for wanted in (bare, f"{kind}/*+{suffix}", f"{kind}/*", "*/*"):
        for body in bodies:
            if essence(body.media_type) == wanted:
                return body
    return next((body for body in bodies if body.content_type and body.content_type == bare), None)


def bodies_for(replies: Mapping[str, Sequence[Body]], status: int) -> Sequence[Body] | None:
    """Return the bodies for a status, or None if the status is not declared."""
    for key in (str(status), f"{status // 100}XX", "default"):
        if key in replies:
            return replies[key]
    return None
