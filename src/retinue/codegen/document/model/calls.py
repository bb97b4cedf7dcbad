"""What a client does for an operation besides sending one request. Every client is generated from this."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from retinue.codegen.document.model.fields import Keys, find_input, inputs_of
from retinue.codegen.document.model.items import Operation
from retinue.codegen.document.model.judging import SchemaValidator
from retinue.codegen.document.model.paging import Paging, paging_of
from retinue.codegen.document.model.schemas import Boolean, Enum, Schema
from retinue.codegen.document.model.wire import Payload

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document

_IDEMPOTENT = ("get", "head", "options", "trace", "query", "put", "delete")
_IDEMPOTENCY_HEADER = re.compile(r"(?i)(?:.*[-_])?idempoten(?:cy|ce|t)[-_]?(?:key|token|id)")
_SOME_UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
_STREAM_PARAMETER = re.compile(r"(?i)stream(?:ing|_?format)?")


class StreamSwitch(Struct, frozen=True):
    """The input that makes an operation answer with a sequence instead of a whole body."""

    parameter: Keys
    value: bool | str
    """The value that asks for the sequence, such as true or `sse`."""
    payload: Payload
    """The sequence."""


class Call(Struct, frozen=True, kw_only=True):
    """How a client calls an operation."""

    repeatable: bool
    """Whether the request may be sent again when its outcome is unknown, even without a key."""
    idempotency_header: str
    """The header for a key that makes the request safe to repeat, or empty. It may not be a parameter."""
    only_redirects: bool
    """Whether the operation declares a redirect and no 2XX. Its result is then the bytes that it leads to."""
    switch: StreamSwitch | None
    paging: Paging | None


def call_of(document: "Document", operation: Operation) -> Call:
    """Describe a call. Raises `ValueError` if the operation's settings do not fit it."""
    settings, wire = operation.call_settings, document.wire(operation)
    is_idempotent = operation.method in _IDEMPOTENT
    keys = (slot for slot in wire.at("header") if _IDEMPOTENCY_HEADER.fullmatch(slot.name))
    declared = (slot.name for slot in keys if _takes_uuid(document, slot.schema))
    statuses = {reply.status for reply in wire.replies}
    has_success = any(status.startswith("2") for status in statuses)
    return Call(
        repeatable=is_idempotent if settings.repeatable is None else settings.repeatable,
        idempotency_header=next(declared, "" if is_idempotent else settings.idempotency_header),
        only_redirects=not has_success
        and not statuses.isdisjoint(("301", "302", "303", "307", "308", "3XX")),
        switch=_switch(document, operation),
        paging=paging_of(document, operation),
    )


def _takes_uuid(document: "Document", schema: Schema) -> bool:
    """Whether a client's own key would fit. Otherwise it would make the server refuse every call."""
    from retinue.codegen.document.matching import SearchLimitError

    try:
        return SchemaValidator(document).fits(schema, _SOME_UUID)
    except SearchLimitError:
        return False


def _switch(document: "Document", operation: Operation) -> StreamSwitch | None:
    payloads = [one for reply in document.wire(operation).replies if reply.success for one in reply.payloads]
    sequences = [one for one in payloads if one.framing]
    name = operation.call_settings.stream_param
    if not 0 < len(sequences) < len(payloads):
        if name:
            raise ValueError(
                "`stream_param` is for an operation that answers with a sequence or a whole body."
            )
        return None
    if name:
        candidates = dict([find_input(document, operation, name, "stream_param")])
    else:
        inputs = inputs_of(document, operation).items()
        candidates = {keys: schema for keys, schema in inputs if _STREAM_PARAMETER.fullmatch(keys[-1])}
    for keys, schema in candidates.items():
        if value := _streaming_value(document, schema):
            return StreamSwitch(keys, value, sequences[0])
    if name:
        raise ValueError(f"`stream_param` names `{name}`, which takes neither true nor `sse`.")
    return None


def _streaming_value(document: "Document", schema: Schema) -> bool | str:
    for one in document.unfolded(schema):
        values = one.values if isinstance(one, Enum) else ()
        if isinstance(one, Boolean) or any(value is True for value in values):
            return True
        if "sse" in values:
            return "sse"
    return False
