"""Turns what a service returns into a response. A reply that the document forbids is a server error."""

import re
from collections.abc import AsyncIterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.exceptions import ResponseValidationError
from pydantic import ValidationError

from ..python_http.runtime.bodies import Body, bodies_for, body_for, essence
from ..python_http.runtime.encoding import header_value
from ..python_http.runtime.hints import is_model
from ._declared import declared
from ._routes import Route
from .replies import Reply

_QUALITY = re.compile(r";\s*q=([01](?:\.[0-9]*)?)")


def write_response(route: Route, answer: Any, accept: str, arguments: Mapping[str, Any]) -> Response:
    if isinstance(answer, Response):
        return answer
    reply = answer if isinstance(answer, Reply) else Reply(route.usual_status, answer)
    bodies = bodies_for(route.replies, reply.status)
    if bodies is None and reply.status != route.usual_status:
        raise _fault(route, f"the status {reply.status} is not declared")
    if bodies and reply.status not in (204, 205, 304):
        body = _chosen(route, _candidates(route, bodies, reply, arguments), reply, accept)
        response = _with_body(route, body, reply)
        if len(bodies) > 1:
            response.headers["Vary"] = "Accept"
    elif reply.body is None:
        response = Response(status_code=reply.status)
    else:
        raise _fault(route, f"the status {reply.status} has no body")
    for name, texts in (reply.headers or {}).items():
        del response.headers[name]
        for text in [texts] if isinstance(texts, str) else texts:
            response.headers.append(name, header_value(name, text))
    return response


def _is_source(value: object) -> bool:
    return isinstance(value, Iterator | AsyncIterable | Path)


def _can_stream(body: Body) -> bool:
    return not essence(body.media_type).startswith("multipart/") if body.framing else body.medium == "binary"


def _with_body(route: Route, body: Body, reply: Reply[Any]) -> Response:
    if not _is_source(reply.body):
        content, content_type = _content(route, body, reply)
        return Response(content, reply.status, media_type=header_value("Content-Type", content_type))
    if not (route.stream and _can_stream(body)):
        raise _fault(route, f"{body.media_type} cannot be streamed")

    def write(item: Any) -> bytes:
        return _content(route, body, Reply(reply.status, [item]))[0]

    content_type = body.encode([] if body.framing else b"", reply.media_type)[1]
    return route.stream(body, reply.body, reply.status, header_value("Content-Type", content_type), write)


def _candidates(
    route: Route, bodies: Sequence[Body], reply: Reply[Any], arguments: Mapping[str, Any]
) -> Sequence[Body]:
    """Return the bodies that are left once it is known whether the reply is a sequence."""
    if reply.media_type:
        return bodies
    if _is_source(reply.body):
        bodies = list(filter(_can_stream, bodies)) or bodies
    if hasattr(reply.body, "read") or not isinstance(reply.body, Iterator | AsyncIterable | list | tuple):
        is_sequence = False
    elif route.switch:
        is_sequence = _argument(arguments, route.switch[0]) == route.switch[1]
    else:
        return bodies
    return [body for body in bodies if bool(body.framing) == is_sequence] or bodies


def _argument(value: Any, keys: Sequence[str]) -> object:
    for key in keys:
        if is_model(type(value)):
            value = {key: getattr(value, one.name) for key, one in value.__layout__().by_key.items()}
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _chosen(route: Route, bodies: Sequence[Body], reply: Reply[Any], accept: str) -> Body:
    if reply.media_type:
        if body := body_for(bodies, reply.media_type):
            return body
        raise _fault(route, f"the media type {reply.media_type} is not declared for {reply.status}")
    if len(bodies) == 1:
        return bodies[0]
    suitable = [body for body in bodies if _is_source(reply.body) or body.suits(reply.body)]
    if isinstance(reply.body, str):  # a model in JSON would take a string too, and then refuse it
        suitable = [body for body in suitable if _fits(body, reply.body)]
    return max(suitable or bodies[:1], key=lambda body: _quality(body, accept))


def _fits(body: Body, value: str) -> bool:
    try:
        body.adapter.validate_python(value)
    except ValidationError:
        return False
    return True


def _quality(body: Body, accept: str) -> float:
    wishes = {
        essence(one): float(found[1]) if (found := _QUALITY.search(one)) else 1 for one in accept.split(",")
    }
    bare = essence(body.media_type)
    return next((wishes[one] for one in (bare, f"{bare.partition('/')[0]}/*", "*/*") if one in wishes), 0)


def _content(route: Route, body: Body, reply: Reply[Any]) -> tuple[bytes, str]:
    try:
        data = body.to_data(declared(body.model(), reply.body))
        body.adapter.validate_python(data)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)
        raise ResponseValidationError(problems) from None
    return body.encode(data, reply.media_type)


def _fault(route: Route, problem: str) -> ResponseValidationError:
    return ResponseValidationError([f"`{route.name}` gave a wrong answer: {problem}."])
