"""Builds the request for an operation and its arguments. Secrets are added later."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

from msgspec import Struct

from retinue.codegen.generators.python_http.runtime import encoding
from retinue.codegen.generators.python_http.runtime.parts import Part, Parts
from retinue.codegen.generators.python_http.runtime.sequences import Framing
from retinue.core.permissions.effects import HttpRequest
from retinue.core.permissions.origins import is_base_url, origin_of
from retinue.core.ports.tools import ToolError
from retinue.core.settings.apis import ApiGrant
from retinue.tools.api import limits
from retinue.tools.api.catalog import ApiCatalog, ApiOperation, ArgumentSlot, Body
from retinue.tools.api.uploads import FileArgument, path_in

SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE", "QUERY")
# With one of these, a server would act on another method, host or path than the policy has judged.
_OVERRIDES = re.compile(
    r"(?i)[_.]method|[$.]?httpmethod|(x-)?(http-)?method-override|x-http-method|x-(original|rewrite)-ur[il]"
)
# Only this one is read from JSON, where `httpMethod` is an ordinary property.
_OVERRIDE_PROPERTY = "_method"
_RESERVED_HEADERS = re.compile(
    r"(?i)host|x-forwarded-host|content-length|transfer-encoding|connection|upgrade"
)


class ApiRequest(Struct, frozen=True):
    line: HttpRequest
    headers: dict[str, str]
    content: bytes | None = None


class _File(NamedTuple):
    source: bytes
    name: str
    media_type: str | None = None


def server_of(grant: ApiGrant, catalog: ApiCatalog, operation: ApiOperation) -> str | None:
    """Return the base URL for an operation, or None if it has no valid one."""
    written = operation.server or catalog.heading.server or ("" if operation.graphql else "/")
    try:
        server = grant.base_url or urljoin(grant.source, written)
    except ValueError:
        return None
    return server if is_base_url(server) else None


@contextmanager
def as_bad_arguments() -> Iterator[None]:
    """Report errors from encoding or checking arguments as `bad_arguments`."""
    try:
        yield
    except (ValueError, LookupError, RecursionError) as error:
        raise ToolError("bad_arguments", f"Not sent. {error}") from None


def build_request(
    server: str, operation: ApiOperation, arguments: dict[str, Any], uploads: Mapping[str, FileArgument]
) -> ApiRequest:
    """Build a request. `arguments` must match the operation's schema and include the pinned ones."""
    with as_bad_arguments():
        if operation.graphql:
            request = _graphql(server, operation, arguments)
        else:
            request = _rest(server, operation, arguments, uploads)
            _check_query_kept(operation, request.line.query)
        _check_no_override(request, field_names(operation, arguments))
    return request


def field_names(operation: ApiOperation, arguments: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the location and name of each query, form, cookie or JSON field that would be sent."""
    values = [(slot, arguments[slot.key]) for slot in operation.parameters if slot.key in arguments]
    body, members = operation.body, arguments.get("body")
    if body and body.medium != "binary" and isinstance(members, dict):
        if body.medium == "json":
            yield from (("json", name) for name in members)
        else:
            values += zip(body.slots(members), members.values(), strict=True)
    for slot, value in values:
        if slot.place in ("query", "cookie", "form"):
            pairs, _ = encoding.encode_body(
                "form", "", {slot.name: "" if slot.file else value}, [_slot(slot)]
            )
            # Many servers merge a form with the query.
            place = "cookie" if slot.place == "cookie" else "field"
            yield place, slot.name
            yield from ((place, name) for name, _ in parse_qsl(pairs.decode(), keep_blank_values=True))


def line_of(method: str, url: str, operation: str, *, is_query: bool = False) -> HttpRequest:
    """Parse a URL into a request line. Raises `ValueError` if a server could read it as another URL."""
    if len(url) > limits.API_URL_CHARACTERS:
        raise ValueError(f"The address is longer than {limits.API_URL_CHARACTERS:,} characters.")
    parts, origin = urlsplit(url), origin_of(url)
    if not origin or not url.isascii():
        raise ValueError("That is not an http or https address.")
    path = parts.path
    for _ in range(3):  # a proxy and the server behind it may each decode it
        path = unquote(path)
        if re.search(r"[\x00-\x1f\x7f-\x9f]", path):
            raise ValueError("A path cannot hold control characters.")
        if re.search(r"(^|[/\\])\.\.?($|[/\\;])", path):
            raise ValueError("A path cannot hold `.` or `..` as a segment: that is another address.")
    return HttpRequest(method, origin, parts.path or "/", parts.query, operation, is_query)


def is_header_name(name: str) -> bool:
    """Return whether `name` is a valid header name that a call may set."""
    return bool(re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)) and not _RESERVED_HEADERS.fullmatch(
        name
    )


def _rest(
    server: str, operation: ApiOperation, arguments: dict[str, Any], uploads: Mapping[str, FileArgument]
) -> ApiRequest:
    values = [(_slot(slot), _with_integers(arguments.get(slot.key))) for slot in operation.parameters]
    target, headers = encoding.encode_target(operation.path, values)
    url = f"{server.rstrip('/')}/{target.removeprefix('/')}"
    headers = ({"Accept": operation.accept} if operation.accept else {}) | headers
    content = None
    if (body := operation.body) and "body" in arguments:
        content, headers["Content-Type"] = _content(body, arguments["body"], uploads)
    return ApiRequest(line_of(operation.method.upper(), url, operation.name), headers, content)


def _graphql(server: str, operation: ApiOperation, arguments: dict[str, Any]) -> ApiRequest:
    names = {slot.key: slot.name for slot in operation.parameters}
    variables = {names[name]: value for name, value in arguments.items() if name in names}
    content, media_type = encoding.encode_body(
        "json", "application/json", {"query": operation.graphql, "variables": variables}
    )
    line = line_of("POST", server, operation.name, is_query=_only_reads(operation.graphql))
    return ApiRequest(line, {"Accept": media_type, "Content-Type": media_type}, content)


def _only_reads(text: str) -> bool:
    """Return whether a GraphQL document has only queries, judged by its text and not by the catalog."""
    if not re.search("mutation|subscription", text):
        return True
    from graphql import GraphQLError, OperationType, parse

    try:
        definitions = parse(text, no_location=True).definitions
    except GraphQLError:
        return False
    return all(getattr(each, "operation", OperationType.QUERY) is OperationType.QUERY for each in definitions)


def _check_query_kept(operation: ApiOperation, query: str) -> None:
    """Refuse an argument that gives another value to the fixed query, which chooses the operation."""
    fixed = parse_qsl(operation.path.partition("?")[2])
    names = {name.casefold() for name, _ in fixed}
    for name, value in parse_qsl(query, keep_blank_values=True):
        if names & {name.casefold(), name.partition("[")[0].casefold()} and (name, value) not in fixed:
            raise ValueError(f"`{name}` is fixed: with another value it would be another operation.")


def _check_no_override(request: ApiRequest, fields: Iterator[tuple[str, str]]) -> None:
    """Refuse invalid headers, and names that would override the method, host or path."""
    names = [*request.headers, *(name for name, _ in parse_qsl(request.line.query))]
    names += [name for place, name in fields if place == "field" or name == _OVERRIDE_PROPERTY]
    for name in filter(_OVERRIDES.fullmatch, names):
        raise ValueError(f"`{name}` would make it another request than the one that the policy judges.")
    for name, text in request.headers.items():
        if not is_header_name(name):
            raise ValueError(f"{name!a} is not a header that a call can set.")
        encoding.header_value(name, text)


def _slot(slot: ArgumentSlot) -> encoding.Slot:
    return encoding.Slot(
        slot.place,
        slot.name,
        style=slot.style,
        explode=slot.explode,
        allow_reserved=slot.allow_reserved and slot.place != "path",
        json=slot.json,
        media_type=slot.media_type,
        pattern=slot.pattern,
        fields=list(map(_slot, slot.fields)),
    )


def _with_integers(value: Any) -> Any:
    """Turn floats such as 5.0 into integers, as JSON Schema allows both but a server may not."""
    if isinstance(value, dict):
        return {name: _with_integers(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_with_integers, value))
    return int(value) if isinstance(value, float) and str(value).endswith(".0") else value


def _content(body: Body, value: Any, uploads: Mapping[str, FileArgument]) -> tuple[bytes, str]:
    """Return a body's content and its type."""
    if body.framing:
        return Framing(*body.framing).write(value, body.content_type)
    if body.parts:
        items = [
            _as_part(body.part(index), item, uploads) for index, item in enumerate(_with_integers(value))
        ]
        return Parts(body.parts).write(items, body.content_type)
    if body.medium == "binary":
        file = _as_file(ArgumentSlot("form", "body"), value, uploads)
        is_in_range = file.media_type and fnmatchcase(file.media_type, body.media_range)
        return file.source, file.media_type if is_in_range else body.content_type
    slots = []
    if body.medium in ("form", "multipart") and isinstance(value, dict):
        slots, value = body.slots(value), _with_integers(value)
        value |= {slot.name: _as_file(slot, value[slot.name], uploads) for slot in slots if slot.file}
    return encoding.encode_body(body.medium, body.content_type, value, list(map(_slot, slots)))


def _as_part(part: Part, value: Any, uploads: Mapping[str, FileArgument]) -> Any:
    """Return a value as a file if it names one, or if it is a text where only a file may stand."""
    if not part.file or (path_in(value) is None and (part.text or not isinstance(value, str))):
        return value
    declared = "" if part.file == "application/octet-stream" else part.file
    return _as_file(ArgumentSlot("form", "file", media_type=declared), value, uploads)


def _as_file(slot: ArgumentSlot, value: Any, uploads: Mapping[str, FileArgument]) -> Any:
    """Return the files in a value. A model gives each by its path, or its content as text."""
    if isinstance(value, list):
        return [_as_file(slot, item, uploads) for item in value]
    if (path := path_in(value)) is not None:
        upload = uploads[path]
        return _File(upload.content, upload.name, slot.media_type or upload.media_type)
    return _File(value.encode(), slot.name) if isinstance(value, str) else value
