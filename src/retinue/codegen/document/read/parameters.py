"""Reading where a parameter goes, and how it and the fields of a form are encoded."""

from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.model.items import Encoding, Parameter
from retinue.codegen.document.model.paths import ANY_SEGMENTS, segments_in
from retinue.codegen.document.read.keywords import Raw, text_of

_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "querystring": (),
    "header": ("simple",),
    "cookie": ("form", "cookie"),
}
_FORM = "application/x-www-form-urlencoded"


def read_parameter(raw: Raw, at: str, media_type: str, media: Raw) -> Parameter:
    """Read a parameter. `media` is the entry of its `content`, if it has one."""
    name, place = raw.get("name"), raw.get("in")
    if not isinstance(name, str | int) or not isinstance(place, str) or place not in _STYLES:
        raise DocumentError(at, f"A parameter needs a `name`, and an `in` of: {', '.join(_STYLES)}.")
    required = place == "path" or raw.get("required") is True
    if place == "querystring":
        return Parameter(at, str(name), "query", required, _query_string(at, media_type, media))
    encoding = _encoding(raw, place, media_type)
    if place == "path" and (segments := _segments(raw)):
        encoding = replace(encoding, segments=segments)
    return Parameter(at, str(name), place, required, encoding)


def field_encodings(media: Raw) -> dict[str, Encoding]:
    fields = media.get("encoding")
    return {
        name: _encoding(encoding, "query", text_of(encoding.get("contentType")))
        for name, encoding in (fields.items() if isinstance(fields, dict) else ())
        if isinstance(encoding, dict)
    }


def _query_string(at: str, media_type: str, media: Raw) -> Encoding:
    """Describe a parameter that is the whole query. A form is an exploded object."""
    if not media_type:
        raise DocumentError(at, "A parameter with `in: querystring` needs `content`.")
    if media_type.lower().startswith(_FORM):
        return Encoding(fields=tuple(field_encodings(media).items()))
    return Encoding("querystring", media_type=media_type)


def _segments(raw: Raw) -> str:
    """Return the segments that a path parameter spans by its own keywords."""
    schema = raw.get("schema")
    pattern = text_of(schema.get("pattern")) if isinstance(schema, dict) else ""
    is_unescaped = raw.get("allowReserved") is True or raw.get("x-ms-skip-url-encoding") is True
    return ("/" in pattern and segments_in(pattern)) or (ANY_SEGMENTS if is_unescaped else "")


def _encoding(raw: Raw, place: str, media_type: str) -> Encoding:
    """Read how a value is encoded. A style that is not allowed in its place is ignored."""
    style, explode = raw.get("style"), raw.get("explode")
    return Encoding(
        style if style in _STYLES[place] else "",
        explode if isinstance(explode, bool) else None,
        raw.get("allowReserved") is True and place == "query",
        media_type,
    )
