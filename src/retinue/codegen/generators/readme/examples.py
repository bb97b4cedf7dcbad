"""Choosing an operation for each example, and values for it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from retinue.codegen.authoring import (
    Anything,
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
from retinue.codegen.generators.readme.values import NoValue, ScalarWriter, ShortValues

_CANDIDATES = 20


class Example(NamedTuple):
    """A call, with only the inputs that it needs. They are JSON values in which each scalar is code."""

    operation: Operation
    parameters: list[tuple[Slot, Any]]
    payload: Payload | None
    body: Any


class Examples(NamedTuple):
    """The calls for a README. One is None if the API has no such operation."""

    first: Example | None
    """The simplest call, which reads if any does."""
    with_body: Example | None
    pages: Example | None
    stream: Example | None
    """It lacks the input that asks for the stream, if the operation has one."""
    upload: Example | None
    download: Example | None
    schemes: list[Scheme]
    """The credentials that those calls need."""


def examples_of(document: Document, api: Api, scalar: ScalarWriter) -> Examples:
    """Choose among the operations that a client has."""
    served, values = set(api.operations), ShortValues(document, scalar)
    operations = [one for one in document.operations if one in served and not one.webhook]
    operations.sort(key=_awkwardness)
    kinds = {one: _kind(document, one) for one in operations}

    def pick(candidates: Iterable[Operation]) -> Example | None:
        for operation in islice(candidates, _CANDIDATES):
            with suppress(NoValue, SearchLimitError, RecursionError):
                return _example(document, values, operation)
        return None

    def of_kind(*wanted: str) -> Example | None:
        return pick(one for kind in wanted for one in operations if kinds[one] == kind)

    first, with_body = of_kind("read"), of_kind("write")
    chosen = (
        first or with_body or of_kind("other", "empty"),
        with_body if first else None,
        pick(one for one in operations if document.call(one).paging),
        of_kind("flag", "stream", "format"),
        of_kind("upload"),
        of_kind("download"),
    )
    alternatives = (next(filter(None, one.operation.security), ()) for one in chosen if one)
    needed = {need.scheme.key for alternative in alternatives for need in alternative}
    return Examples(*chosen, [one for one in document.schemes if one.key in needed and one.kind != "other"])


def every_example(document: Document, api: Api, scalar: ScalarWriter) -> Iterator[tuple[Example, str]]:
    """Yield a call of each operation for which values are found, with the form in which to show it.

    That is `pages`, `stream`, `switch` for a call that may also stream, or else `call`.
    """
    values = ShortValues(document, scalar)
    forms = {"stream": "stream", "flag": "switch", "format": "switch"}
    for operation in (one for one in api.operations if not one.webhook):
        with suppress(NoValue, SearchLimitError, RecursionError):
            form = (
                "pages" if document.call(operation).paging else forms.get(_kind(document, operation), "call")
            )
            yield _example(document, values, operation), form


def _kind(document: Document, operation: Operation) -> str:
    """Return what an operation is an example of, or an empty string if it would make a confusing one."""
    wire, call = document.wire(operation), document.call(operation)
    results = [next(iter(reply.payloads), None) for reply in wire.replies if reply.success]
    if operation.method == "subscription":
        return "stream"
    if call.switch:
        is_simple = len(results) == 1 and len(call.switch.parameter) == 2
        return "" if not is_simple else "flag" if call.switch.value is True else "format"
    if any(one and one.framing for one in results):
        return "stream" if all(one and _is_stream(one) for one in results) else ""
    if call.only_redirects or (results and all(one and one.medium == "binary" for one in results)):
        return "download"
    if _sends_files(document, operation):
        return "upload"
    if not (results and all(one and one.medium == "json" for one in results)):
        return "other" if any(results) else "empty"
    return "read" if operation.method in ("get", "query") else "write" if wire.bodies else "other"


def _is_stream(payload: Payload) -> bool:
    return payload.framing is not None and payload.framing.kind != "parts"


def _awkwardness(operation: Operation) -> tuple[int, ...]:
    """Return the sort key that puts current, harmless and simple operations first."""
    inputs = sum(one.required for one in operation.parameters)
    harm = {"get": 0, "query": 0, "delete": 2}.get(operation.method, 1)
    return operation.deprecated, bool(operation.servers), harm, inputs


def _sends_files(document: Document, operation: Operation) -> bool:
    for payload in document.wire(operation).bodies[:1]:
        parts = fields_of(document, payload.model.schema if payload.model else None).values()
        return payload.medium == "binary" or any(isinstance(document.resolve(one), File) for one in parts)
    return False


def _example(document: Document, values: ShortValues, operation: Operation) -> Example:
    wire, call = document.wire(operation), document.call(operation)
    # The client supplies the key, and the example's own code the switch.
    supplied = [("header", call.idempotency_header), call.switch and call.switch.parameter]
    slots = [slot for slot in wire.parameters if slot.required and (slot.place, slot.name) not in supplied]
    by_place = {
        place: values.of(document.models[operation.parameter_models[place]], may_be_empty=True)
        for place in {slot.place for slot in slots}
    }
    payload = next(iter(wire.bodies), None)
    if payload and not operation.body_required and operation.method in ("get", "head"):
        payload = None
    body = _body(values, operation, payload) if payload else None
    if call.switch and call.switch.parameter[0] == "body" and not isinstance(body, dict):
        raise NoValue
    return Example(operation, [(slot, by_place[slot.place][slot.name]) for slot in slots], payload, body)


def _body(values: ShortValues, operation: Operation, payload: Payload) -> Any:
    if payload.framing:
        raise NoValue
    if payload.model:
        return values.of(payload.model, may_be_empty=bool(operation.graphql))
    if payload.medium in ("binary", "text"):
        return values.scalar(Anything(operation.at), b"" if payload.medium == "binary" else "Hello")
    return {}
