"""Renders an operation's wire format as the values that the run-time files use.

`is_read` says that the generated code decodes the value. Only then are shapes and the file class included.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from retinue.codegen.authoring import (
    Array,
    Model,
    Payload,
    Projection,
    Ref,
    Shape,
    Slot,
    Snippet,
    Wire,
    listed,
    quoted,
)
from retinue.codegen.generators.pydantic import Annotations, PydanticModel, has_decimal_numbers
from retinue.codegen.generators.python_http.annotations import choices_of, either, model_type
from retinue.codegen.generators.python_http.hiding import mask_of
from retinue.codegen.generators.python_http.publishing import publish_runtime, runtime
from retinue.codegen.generators.python_http.signatures import scheme_key
from retinue.codegen.lang.python import INDENT

__all__ = ["bodies_of", "call", "mapping", "replies_of", "schemes_of", "sequence", "slot_of"]

_CALL_CHARACTERS = 90


def call(name: str, *values: Snippet, **named: object) -> Snippet:
    """Return a call of `name`, leaving out the keyword arguments that are empty or false."""
    arguments = [*values, *(f"{key}={value}" for key, value in named.items() if value)]
    line = f"{name}({', '.join(arguments)})"
    if len(line) <= _CALL_CHARACTERS and "\n" not in line:
        return line
    return listed(f"{name}(", arguments, ")", INDENT)


def sequence(items: list[Snippet]) -> Snippet:
    """Return a list literal, or an empty string if there are no items."""
    return listed("[", items, "]", INDENT) if items else ""


def mapping(pairs: dict[str, Snippet]) -> Snippet:
    """Return a dict literal, or an empty string if there are no pairs."""
    items = [f"{quoted(key)}: {value}" for key, value in pairs.items()]
    return listed("{", items, "}", INDENT) if items else ""


def slot_of(projection: Projection[Any], slot: Slot, *, is_read: bool) -> Snippet:
    """Return the run-time `Slot` for a parameter or a form's field."""
    shape = [_shape(slot.shape)] if is_read and slot.shape.kind != "string" else []
    return call(
        runtime(projection, "encoding", "Slot"),
        quoted(slot.place),
        quoted(slot.name),
        *shape,
        **_slot_options(slot),
        fields=sequence([slot_of(projection, field, is_read=is_read) for field in slot.fields]),
    )


def bodies_of(
    projection: Projection[Any], payloads: Sequence[Payload], *, is_read: bool, masked: bool = True
) -> Snippet:
    """Return a list with the run-time `Body` of each payload, or an empty string if there are none."""
    return sequence([_body(projection, payload, is_read, masked) for payload in payloads])


def replies_of(projection: Projection[Any], wire: Wire, *, is_read: bool) -> Snippet:
    """Return a dict of the bodies for each status, or an empty string if there are no replies."""
    return mapping(
        {
            reply.status: bodies_of(projection, reply.payloads, is_read=is_read, masked=not is_read) or "[]"
            for reply in wire.replies
        }
    )


def schemes_of(projection: Projection[Any]) -> Snippet:
    """Return a dict with the run-time `Scheme` of each security scheme, or an empty string."""
    table = {}
    for scheme in projection.document.schemes:
        where = [scheme.place, scheme.parameter] if scheme.kind == "key" else []
        table[scheme_key(scheme)] = call(
            runtime(projection, "encoding", "Scheme"), *map(quoted, [scheme.kind, *where])
        )
    return mapping(table)


def _slot_options(slot: Slot) -> dict[str, object]:
    """Return the keyword arguments of a run-time `Slot`. Those that equal its defaults are false."""
    is_named = slot.place not in ("path", "header")
    return {
        "style": "" if slot.style in ("simple", "form") else quoted(slot.style),
        "explode": "" if slot.explode == is_named else str(slot.explode),
        "allow_reserved": slot.allow_reserved,
        "json": slot.json,
        "media_type": quoted(slot.media_type) if slot.media_type else "",
        "pattern": quoted(slot.pattern) if slot.segments else "",
    }


def _body(projection: Projection[Any], payload: Payload, is_read: bool, masked: bool) -> Snippet:
    form, model = _form(projection, payload, is_read), ""
    if payload.model:
        is_result = is_read and not masked
        model = (
            _result_type(projection, payload, payload.model)
            if is_result
            else model_type(projection, payload.model)
        )
    is_precise = is_read and model and payload.medium == "json" and has_decimal_numbers(projection.document)
    cases = [
        call(runtime(projection, "bodies", "Case"), sequence(list(map(quoted, values))), **own)
        for values, case in payload.cases
        if (own := _form(projection, case, is_read)) != form
    ]
    return call(
        runtime(projection, "bodies", "Body"),
        quoted(payload.medium),
        quoted(payload.media_type),
        *([f"lambda: {model}"] if model else []),
        **form,
        tag=quoted(payload.tag) if cases else "",
        cases=sequence(cases),
        file=Annotations(projection).use("FilePart") if is_read and payload.medium == "multipart" else "",
        mask=mask_of(projection, payload.model) if masked and payload.model else "",
        content_type=quoted(payload.content_type) if payload.content_type != payload.media_type else "",
        framing=_framing(projection, payload, is_read),
        parse=runtime(projection, "bodies", "parse_precise_json") if is_precise else "",
    )


def _result_type(projection: Projection[Any], payload: Payload, model: Model) -> Snippet:
    """Return the type that a client reads a body as.

    It skips an operation's alias where it can, since that module imports the request's models too. A stream
    is read in lists of one item, to which the least length of the whole does not apply.
    """
    document, schema = projection.document, payload.item or model.schema
    if payload.parts or document.own_type(model).python:
        return model_type(projection, model)
    if isinstance(schema, Ref) and not schema.nullable:
        name = model_type(projection, document.models[schema.target])
    elif payload.item and isinstance(whole := document.resolve(model.schema), Array) and whole.min_items:
        name = either(choices_of(projection, model, schema))
    else:
        return model_type(projection, model)
    projection.require(PydanticModel, model)
    return f"list[{name}]" if payload.item else name


def _framing(projection: Projection[Any], payload: Payload, is_read: bool) -> Snippet:
    if not (framing := payload.framing):
        return ""
    publish_runtime(projection, ["sequences", "parts"] if payload.parts else ["sequences"])
    if payload.parts:
        part = runtime(projection, "parts", "Part")
        types = ({kind: quoted(name) for kind, name in asdict(one).items() if name} for one in payload.parts)
        reads_files = is_read and any(one.file for one in payload.parts)
        return call(
            runtime(projection, "parts", "Parts"),
            sequence([call(part, **one) for one in types]),
            file=Annotations(projection).use("FilePart") if reads_files else "",
        )
    events = [sequence(list(map(quoted, framing.json_events)))] if framing.json_events else []
    return call(runtime(projection, "sequences", "Framing"), quoted(framing.kind), *events)


def _form(projection: Projection[Any], payload: Payload, is_read: bool) -> dict[str, Snippet]:
    """Return the keyword arguments that describe a form's fields."""
    fields = [field for field in payload.fields if is_read or any(_slot_options(field).values())]
    return {
        "fields": sequence([slot_of(projection, field, is_read=is_read) for field in fields]),
        "others": _shape(payload.others) if is_read and payload.others else "",
    }


def _shape(shape: Shape) -> Snippet:
    match shape.kind:
        case "array" if shape.items:
            return f"[{_shape(shape.items)}]"
        case "object":
            members = [f"{quoted(name)}: {_shape(part)}" for name, part in shape.properties.items()]
            if shape.items:
                members.append(f"...: {_shape(shape.items)}")
            return listed("{", members, "}", INDENT)
        case "union":
            return listed("(", list(map(_shape, shape.options)), ")", INDENT) if shape.options else '"any"'
    return quoted(shape.kind)
