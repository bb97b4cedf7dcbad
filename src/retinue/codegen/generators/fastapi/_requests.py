"""Reads a request into the arguments of a service's method."""

from collections.abc import AsyncGenerator, Collection, Iterator, Mapping
from typing import Any
from urllib.parse import unquote, unquote_plus

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from ..python_http.runtime.bodies import Body, body_for, essence
from ..python_http.runtime.decoding import decode_named, decode_unnamed, split_pairs
from ..python_http.runtime.encoding import Slot, is_quoted
from ..python_http.runtime.hints import adapter_of
from ..python_http.runtime.limits import FORM_FIELDS, LISTED_PROBLEMS
from ._routes import Route


async def read_arguments(
    request: Request,
    route: Route,
    in_path: Mapping[str, str],
    keys: Collection[tuple[str, str]],
    most_bytes: int,
) -> dict[str, Any]:
    """Validate a request, and return the arguments for the service's method.

    The values of `in_path` are still escaped. `keys` holds the place and name of each API key and selector.
    """
    arguments: dict[str, Any] = {}
    problems: list[dict[str, Any]] = []
    for place, model in route.models.items():
        slots = {name: slot for name, slot in route.parameters.items() if slot.place == place}
        data = _parameters(request, place, list(slots.values()), in_path, keys)
        try:
            parsed = adapter_of(model()).validate_python(data)
        except ValidationError as error:
            problems += _problems(error, place, data)
            continue
        values = parsed.__layout__().members(parsed)
        arguments |= {name: values.get(one.name) for name, one in slots.items()}
    if route.bodies:
        body, data = await _body(request, route, most_bytes)
        if len(route.bodies) > 1 or "*" in route.bodies[0].media_type:
            arguments["content_type"] = body and essence(request.headers["content-type"])
        try:
            arguments["body"] = body and body.adapter.validate_python(data)
        except ValidationError as error:
            problems += _problems(error, "body", data)
        if route.body_required and not body:
            problems.append({"type": "missing", "loc": ("body",), "msg": "Field required"})
    if problems:
        raise RequestValidationError(problems[:LISTED_PROBLEMS])
    return arguments


def pairs_at(request: Request, place: str) -> list[tuple[str, Any]]:
    """Return the names and values of the query or the cookies. The values are still escaped."""
    if place == "query":
        return split_pairs(request.scope["query_string"].decode(errors="replace"), "&")
    cookies = split_pairs(";".join(request.headers.getlist("cookie")), ";", unquote)
    return [(name, text[1:-1] if is_quoted(text) else text) for name, text in cookies]


def _parameters(
    request: Request,
    place: str,
    slots: list[Slot],
    in_path: Mapping[str, str],
    keys: Collection[tuple[str, str]],
) -> dict[str, Any]:
    if place in ("query", "cookie"):
        declared = {slot.name for slot in slots}
        pairs = [one for one in pairs_at(request, place) if one[0] in declared or (place, one[0]) not in keys]
        return decode_named(slots, pairs, unquote_plus if place == "query" else unquote)
    data = {}
    for slot in slots:
        is_given = place == "path" or (slot.name.isascii() and slot.name in request.headers)
        if is_given:
            text = in_path[slot.name] if place == "path" else ",".join(request.headers.getlist(slot.name))
            if (value := decode_unnamed(slot, text)) is not None:
                data[slot.name] = value
    return data


async def _body(request: Request, route: Route, most_bytes: int) -> tuple[Body | None, Any]:
    content_type = request.headers.get("content-type", "")
    body = body_for(route.bodies, content_type) if content_type else None
    try:
        content = await _content(request, most_bytes)
        if not content and (not body or (body.medium == "json" and not body.framing)):
            return None, None
        if not body:
            raise HTTPException(
                415, f"The body must be of type {' or '.join(b.media_type for b in route.bodies)}."
            )
        if body.medium == "multipart":
            return body, body.mask(body.decode_parts(await _parts(request, content)))
        return body, body.mask(body.decode(content, content_type))
    except (ValueError, LookupError, MultiPartException, ClientDisconnect) as error:
        raise HTTPException(400, f"The body cannot be read: {error}") from error


async def _content(request: Request, most_bytes: int) -> bytes:
    too_large = HTTPException(413, f"The body may have {most_bytes} bytes.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > most_bytes:
            raise too_large
    return bytes(content)


async def _parts(request: Request, content: bytes) -> list[tuple[str, str | tuple[bytes, str, str | None]]]:
    # Imported here, so that an API without uploads need not install it.
    from python_multipart.multipart import parse_options_header

    async def stream() -> AsyncGenerator[bytes, None]:
        yield content

    # The parser would accept a truncated body as a complete one.
    boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary", b"")
    if b"--%s--" % boundary not in content:
        raise ValueError("it lacks the closing boundary")
    limits = {"max_files": FORM_FIELDS, "max_fields": FORM_FIELDS, "max_part_size": len(content)}
    form = await MultiPartParser(request.headers, stream(), **limits).parse()
    try:
        return [
            (
                name,
                part
                if isinstance(part, str)
                else (await part.read(), part.filename or "", part.content_type),
            )
            for name, part in form.multi_items()
        ]
    finally:
        await form.close()


def _problems(error: ValidationError, place: str, data: Any) -> Iterator[dict[str, Any]]:
    """Yield the problems in a validation error.

    They omit the input, which may be a password, and pydantic's names for the members of unions.
    """
    for problem in error.errors(include_url=False, include_context=False, include_input=False):
        steps: list[str | int] = [place]
        node = data
        for step in problem["loc"]:
            if (isinstance(node, dict) and step in node) or (
                isinstance(node, list) and step in range(len(node))
            ):
                steps.append(step)
                node = node[step]  # type: ignore[index]
            elif problem["type"] == "missing" and step == problem["loc"][-1]:
                steps.append(step)
        yield {"type": problem["type"], "loc": tuple(steps), "msg": problem["msg"]}
