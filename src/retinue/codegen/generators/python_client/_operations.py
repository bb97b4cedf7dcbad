"""An operation, and how its response becomes a result or an error."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Protocol

from httpx2 import Response
from pydantic import ValidationError

from ..python_http.runtime.bodies import Body, bodies_for, body_for, essence
from ..python_http.runtime.decoding import precise_float
from ..python_http.runtime.encoding import Server, Slot
from ..python_http.runtime.reading import reader
from ..python_http.runtime.values import plain, with_numbers
from ._errors import (
    GraphQLError,
    InvalidResponseError,
    api_error,
    message_in,
    one_line,
    outcome,
)
from ._sending import Security, Upload

if TYPE_CHECKING:
    from ._calls import Call

_MEDIA_FILE = re.compile(r"(?:audio|video|image|font)/(?!.*\+xml)|application/(?:pdf|zip|gzip)$")
_EVENT_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)


class StreamSupport(Protocol):
    """What an operation needs if it may answer with a stream."""

    def prepare(self, call: "Call", is_dict: bool) -> None: ...
    def is_stream(self, call: "Call", response: Response) -> bool: ...
    async def result(self, call: "Call", response: Response) -> Any: ...


class UploadSupport(Protocol):
    """What an operation needs if its body may hold files, or be a sequence."""

    def prepare(self, call: "Call") -> None: ...
    def encode(self, kind: Body, data: Any, content_type: str | None) -> tuple[bytes | Upload, str]: ...


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    parameters: Sequence[Slot] = ()
    bodies: Sequence[Body] = ()
    body_required: bool = False
    replies: Mapping[str, Sequence[Body]] = field(default_factory=dict)
    security: Security = ()
    server: Server | None = None
    graphql: str = ""
    """The query of a GraphQL operation. `path` is then its root field, or empty for all of `data`."""
    operation_name: str = ""
    repeatable: bool = False
    idempotency_header: str = ""
    may_be_file: bool = False
    """Whether a result that the document calls a JSON string is a file, unless it arrives as one."""
    streams: StreamSupport | None = None
    uploads: UploadSupport | None = None

    @property
    def name(self) -> str:
        """The name for messages. It has the path's template, since the address may hold a credential."""
        return (self.path or self.operation_name) if self.graphql else f"{self.method} {self.path}"

    @cached_property
    def successes(self) -> Mapping[str, Sequence[Body]]:
        declared = {status: bodies for status, bodies in self.replies.items() if status.startswith("2")}
        return declared or {"default": self.replies.get("default", ())}

    @cached_property
    def _preferred(self) -> tuple[list[str], list[str]]:
        return _first_types(self.successes), _first_types(self.replies)

    def accepted(self, chosen: str | None) -> str:
        """Return the `Accept` header, in which the media types of errors have a lower priority."""
        if self.graphql and chosen:  # Some servers of subscriptions compare the whole header.
            return chosen
        first = [chosen] if chosen else self._preferred[0]
        second = [f"{one};q=0.5" for one in self._preferred[1] if one not in first]
        return ", ".join(first + second) if first else "*/*"

    def body_to_send(self, value: object, content_type: str | None) -> Body:
        if content_type is None:
            fitting = (body for body in self.bodies if len(self.bodies) > 1 and body.suits(value))
            return next(fitting, self.bodies[0])
        if body := body_for(self.bodies, content_type):
            return body
        raise ValueError(f"`content_type` must be one of: {', '.join(b.media_type for b in self.bodies)}.")

    def data_to_send(self, body: Body, value: object) -> Any:
        try:
            return body.to_data(value)
        except ValidationError:  # it has a decimal, and something that only a newer server knows
            return body.mask(with_numbers(value, reader_of(body.model, False)(plain(value))))

    def bodies_of(self, response: Response) -> Sequence[Body]:
        """Return the bodies that a success may have. An undeclared status is read as the first success."""
        bodies = bodies_for(self.successes, response.status_code)
        if bodies is None:
            return next(iter(self.successes.values()))
        return () if response.status_code in (204, 205) else bodies

    def read(self, response: Response, accept: str | None, *, strict: bool) -> tuple[Any, Any]:
        """Return a response's result as plain data and as its type, or raise its error."""
        answer = self.graphql_answer(response) if self.graphql else {}
        if not response.is_success:
            try:
                body = _read(bodies_for(self.replies, response.status_code), response, None, strict)[1]
            except (ValueError, LookupError) as error:
                raise api_error(self.name, response, None) from error
            raise api_error(self.name, response, body)
        try:
            if self.graphql:
                return self.graphql_result(response, answer, strict=strict)
            if self.may_be_file and self.bodies_of(response) and not _is_json_string(response):
                return response.content, response.content
            return _read(self.bodies_of(response), response, accept, strict)
        except (ValueError, LookupError) as error:
            raise self.invalid(response, error) from error

    def invalid(self, response: Response, error: Exception) -> InvalidResponseError:
        """Return the error for a success whose body raised `error`."""
        problem = "does not fit its schema" if isinstance(error, ValidationError) else "cannot be read"
        return InvalidResponseError(
            f"{outcome(self.name, response)}, but the body {problem}: {error}", response
        )

    def graphql_answer(self, response: Response) -> Any:
        """Return the JSON of a GraphQL response, or raise its errors."""
        # A server that refuses a subscription may still put its errors into an event.
        event = _EVENT_DATA.search(response.content) if self.streams else None
        try:
            answer = _decoded(
                next(iter(self.successes.values()))[0], event[1] if event else response.content, ""
            )
        except ValueError:
            return None
        self.raise_graphql_errors(response, answer)
        return answer

    def raise_graphql_errors(self, response: Response, answer: Any) -> None:
        if isinstance(answer, dict) and answer.get("errors"):
            errors = answer["errors"] if isinstance(answer["errors"], list) else [answer["errors"]]
            message = message_in(errors) or one_line(str(errors))
            raise GraphQLError(f"{self.name} failed: {message}", response, errors, answer.get("data"))

    def graphql_result(self, response: Response, answer: Any, *, strict: bool) -> tuple[Any, Any]:
        """Return the result in a GraphQL answer as plain data and as its type, or raise `ValueError`."""
        data = answer.get("data") if isinstance(answer, dict) else None
        if not isinstance(data, dict) or (self.path and self.path not in data):
            raise ValueError(f"it has no `data.{self.path}`" if self.path else "it has no `data`")
        result = data[self.path] if self.path else data
        return result, reader_of(self.bodies_of(response)[0].model, strict)(result)


@cache
def reader_of(model: Callable[[], Any], strict: bool) -> Callable[[Any], Any]:
    return reader(model(), strict=strict)


def _first_types(replies: Mapping[str, Sequence[Body]]) -> list[str]:
    types = (bodies[0].media_type for bodies in replies.values() if bodies)
    return list(dict.fromkeys(one for one in types if one.isascii() and one.isprintable()))


def _is_json_string(response: Response) -> bool:
    if not (
        essence(response.headers.get("content-type", "")).endswith("json") and response.content[:1] == b'"'
    ):
        return False
    try:
        return isinstance(json.loads(response.content), str)
    except ValueError:
        return False


def _read(
    bodies: Sequence[Body] | None, response: Response, accept: str | None, strict: bool
) -> tuple[Any, Any]:
    if not bodies:
        return None, None
    content_type = response.headers.get("content-type", "")
    # Servers often mislabel their answers.
    body = body_for(bodies, content_type) or (accept and body_for(bodies, accept)) or bodies[0]
    if body.medium == "text" and response.is_success and _is_file(response.content, content_type):
        if strict:
            raise ValueError("it is not text")
        return response.content, response.content
    data = _data(body, response.content, content_type)
    return data, data if body.medium in ("text", "binary") else reader_of(body.model, strict)(data)


def _is_file(content: bytes, content_type: str) -> bool:
    """Whether what the document calls text has arrived as bytes."""
    if essence(content_type) != "application/octet-stream":
        return bool(_MEDIA_FILE.match(essence(content_type)))
    try:
        return "\0" in content.decode()
    except UnicodeDecodeError:
        return True


def _data(body: Body, content: bytes, content_type: str) -> Any:
    if body.medium == "multipart":
        return body.decode_parts(_parts(content, content_type))
    if body.medium == "json" and not (content or body.framing):
        return None  # Spring and NestJS send null as an empty body
    data = _decoded(body, content, content_type)
    if body.medium == "text" and "*" in body.media_type and essence(content_type).endswith("json"):
        with suppress(ValueError):  # Spring writes a UUID, a date or an enum as JSON, but no other string
            data = json.loads(data) if data.startswith('"') else data
    return data


def _decoded(body: Body, content: bytes, content_type: str) -> Any:
    try:
        return body.decode(content, content_type)
    except ValueError:
        # The fast parser refuses half of a surrogate pair, which JavaScript leaves when it shortens a text.
        if body.medium == "json" and not body.framing and b"\\ud" in content.lower():
            with suppress(RecursionError):
                return json.loads(content, parse_constant=int, parse_float=precise_float)
        raise


def _parts(content: bytes, content_type: str) -> Iterator[tuple[str, str | tuple[bytes, str, str | None]]]:
    from email import message_from_bytes, policy

    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    for part in message_from_bytes(head + content, policy=policy.HTTP).walk():
        name, payload = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        if isinstance(name, str) and isinstance(payload, bytes):
            file = part.get_filename()
            yield name, payload.decode() if file is None else (payload, file, part.get("content-type"))
