"""An operation, and how its response becomes a result or an error."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from httpx2 import Response
from pydantic import ValidationError

from ..python_http.runtime.bodies import Body, bodies_for, body_for, essence
from ..python_http.runtime.encoding import Server, Slot
from ..python_http.runtime.reading import reader
from ._errors import ApiError, GraphQLError, InvalidResponseError


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    parameters: Sequence[Slot] = ()
    bodies: Sequence[Body] = ()
    body_required: bool = False
    replies: Mapping[str, Sequence[Body]] = field(default_factory=dict)
    security: Sequence[Sequence[str]] = ()
    server: Server | None = None
    graphql: str = ""
    """The query of a GraphQL operation. `path` is then its root field."""

    @property
    def successes(self) -> Mapping[str, Sequence[Body]]:
        declared = {status: bodies for status, bodies in self.replies.items() if status.startswith("2")}
        return declared or {"default": self.replies.get("default", ())}

    def accepted(self, chosen: str | None) -> str:
        """Return the `Accept` header, in which the media types of errors have a lower priority."""
        first = [chosen] if chosen else _preferred(self.successes)
        second = [f"{one};q=0.5" for one in _preferred(self.replies) if one not in first]
        return ", ".join(first + second) if first else "*/*"

    def body_to_send(self, value: object, content_type: str | None) -> Body:
        if content_type is None:
            return next((body for body in self.bodies if body.suits(value)), self.bodies[0])
        if body := body_for(self.bodies, content_type):
            return body
        raise ValueError(f"`content_type` must be one of: {', '.join(b.media_type for b in self.bodies)}.")

    def result(self, response: Response, *, strict: bool = True) -> Any:
        # The message has the path's template, since the address may hold a credential.
        name = self.path if self.graphql else f"{self.method} {self.path}"
        outcome = f"{name} answered {response.status_code} {response.reason_phrase}".rstrip()
        if self.graphql and (answer := _json_object(response)).get("errors"):
            errors = answer["errors"] if isinstance(answer["errors"], list) else [answer["errors"]]
            messages = (str(one.get("message") if isinstance(one, dict) else one) for one in errors)
            raise GraphQLError(f"{name} failed: {'; '.join(messages)}", response, errors, answer.get("data"))
        if not response.is_success:
            try:
                body = _parsed(bodies_for(self.replies, response.status_code), response, strict)
            except (ValueError, LookupError) as error:
                raise ApiError(f"{outcome}.", response, None) from error
            raise ApiError(f"{outcome}.", response, body)
        bodies, usual = bodies_for(self.successes, response.status_code), next(iter(self.successes.values()))
        try:
            if self.graphql:
                if not isinstance(data := answer.get("data"), dict) or self.path not in data:
                    raise ValueError(f"it has no `data.{self.path}`")
                return reader(usual[0].model(), strict=strict)(data[self.path])
            if bodies is not None and response.status_code in (204, 205):
                return None
            return _parsed(usual if bodies is None else bodies, response, strict)
        except (ValueError, LookupError) as error:
            problem = "does not fit its schema" if isinstance(error, ValidationError) else "cannot be read"
            raise InvalidResponseError(f"{outcome}, but the body {problem}: {error}", response) from error


def _preferred(replies: Mapping[str, Sequence[Body]]) -> list[str]:
    types = (bodies[0].media_type for bodies in replies.values() if bodies)
    return list(dict.fromkeys(one for one in types if one.isascii() and one.isprintable()))


def _json_object(response: Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}


def _parsed(bodies: Sequence[Body] | None, response: Response, strict: bool) -> Any:
    if not bodies:
        return None
    content_type = response.headers.get("content-type", "")
    body = body_for(bodies, content_type) or bodies[0]  # servers often mislabel their answers
    read = reader(body.model(), strict=strict)
    if body.medium == "multipart":
        return read(body.decode_parts(_parts(response.content, content_type)))
    if body.medium == "json" and not (response.content or body.framing):
        return read(None)  # Spring and NestJS send null as an empty body
    data = body.decode(response.content, content_type)
    if body.medium == "text" and "*" in body.media_type and essence(content_type).endswith("json"):
        with suppress(ValueError):  # Spring writes a UUID, a date or an enum as JSON, but no other string
            data = json.loads(data) if data.startswith('"') else data
    return read(data)


def _parts(content: bytes, content_type: str) -> Iterator[tuple[str, str | tuple[bytes, str, str | None]]]:
    from email import message_from_bytes, policy

    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    for part in message_from_bytes(head + content, policy=policy.HTTP).walk():
        name, payload = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        if isinstance(name, str) and isinstance(payload, bytes):
            file = part.get_filename()
            yield name, payload.decode() if file is None else (payload, file, part.get("content-type"))
