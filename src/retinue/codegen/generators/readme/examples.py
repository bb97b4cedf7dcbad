"""Choosing an operation for each example, and values for it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from retinue.codegen.authoring import (
    Api,
    Document,
    File,
    Operation,
    Payload,
    Scheme,
    SearchLimitError,
    Slot,
    fields_of,
)
from retinue.codegen.generators.readme.values import NoValue, short_value

_CANDIDATES = 20


class Example(NamedTuple):
    """A call, with only the inputs that it needs."""

    operation: Operation
    parameters: list[tuple[Slot, Any]]
    payload: Payload | None
    body: Any
    """A JSON value, in which a file is `bytes`."""


class Examples(NamedTuple):
    """The calls for a README. One is None if the API has no such operation."""

    first: Example | None
    """The simplest call, which reads if any does."""
    with_body: Example | None
    pages: Example | None
    stream: Example | None
    """It has the input that asks for the stream."""
    upload: Example | None
    download: Example | None
    schemes: list[Scheme]
    """The credentials that those calls need."""


def examples_of(document: Document, api: Api) -> Examples:
    """Choose among the operations that a client has."""
    served = set(api.operations)
    operations = [one for one in document.operations if one in served and not one.webhook]
    operations.sort(key=lambda one: (one.deprecated, one.method == "delete", bool(one.servers), _inputs(one)))

    def pick(test: Callable[[Operation], object], *, streams: bool = False) -> Example | None:
        return _first_example(document, filter(test, operations), streams)

    def results(operation: Operation) -> list[Payload]:
        replies = (reply for reply in document.wire(operation).replies if reply.success)
        return [reply.payloads[0] for reply in replies if reply.payloads]

    def is_plain(operation: Operation) -> bool:
        found = results(operation)
        is_whole = all(one.medium == "json" and not one.framing for one in found)
        return bool(found) and is_whole and not _sends_files(document, operation)

    first = pick(lambda one: is_plain(one) and one.method in ("get", "query"))
    with_body = pick(lambda one: is_plain(one) and one.body and one.method not in ("get", "query"))
    stream = pick(lambda one: document.call(one).switch, streams=True)
    chosen = (
        first or with_body or pick(lambda one: not any(result.framing for result in results(one))),
        with_body if first else None,
        pick(lambda one: document.call(one).paging),
        stream or pick(lambda one: results(one) and all(map(_is_stream, results(one)))),
        pick(lambda one: _sends_files(document, one) and not any(result.framing for result in results(one))),
        pick(lambda one: results(one) and all(result.medium == "binary" for result in results(one))),
    )
    alternatives = (next(filter(None, one.operation.security), ()) for one in chosen if one)
    needed = {need.scheme.key for alternative in alternatives for need in alternative}
    return Examples(*chosen, [one for one in document.schemes if one.key in needed and one.kind != "other"])


def _is_stream(payload: Payload) -> bool:
    return payload.framing is not None and payload.framing.kind != "parts"


def _inputs(operation: Operation) -> int:
    return sum(one.required for one in operation.parameters)


def _sends_files(document: Document, operation: Operation) -> bool:
    for payload in document.wire(operation).bodies[:1]:
        parts = fields_of(document, payload.model.schema if payload.model else None).values()
        return payload.medium == "binary" or any(isinstance(document.resolve(one), File) for one in parts)
    return False


def _first_example(document: Document, operations: Iterable[Operation], streams: bool) -> Example | None:
    for operation in islice(operations, _CANDIDATES):
        with suppress(NoValue, SearchLimitError, RecursionError):
            return _example(document, operation, streams)
    return None


def _example(document: Document, operation: Operation, streams: bool) -> Example:
    wire, call = document.wire(operation), document.call(operation)
    values = {
        slot.place: short_value(document, document.models[operation.parameter_models[slot.place]], may_be_empty=True)
        for slot in wire.parameters
        if slot.required
    }
    payload = next(iter(wire.bodies), None)
    if payload:
        values["body"] = _body(document, operation, payload)
    if call.switch:
        place, name, *deeper = call.switch.parameter
        given = values.setdefault(place, {})
        if not isinstance(given, dict) or (name in given and not streams) or deeper:
            raise NoValue
        if streams:
            given[name] = call.switch.value
    parameters = [
        (slot, values[slot.place][slot.name])
        for slot in wire.parameters
        if slot.name in values.get(slot.place, ()) and slot.name != call.idempotency_header
    ]
    return Example(operation, parameters, payload, values.get("body"))


def _body(document: Document, operation: Operation, payload: Payload) -> Any:
    if payload.framing or "*" in payload.media_type:
        raise NoValue
    if payload.model:
        return short_value(document, payload.model, may_be_empty=bool(operation.graphql))
    return {"binary": b"", "text": "Hello"}.get(payload.medium, {})
