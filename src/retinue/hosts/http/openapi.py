"""The server's own OpenAPI document, from its routes."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, get_args, get_origin

import msgspec
from starlette.responses import StreamingResponse

from retinue.hosts.http.errors import Failure
from retinue.hosts.http.routing import HttpOperation, WithStatus

_FAILURES = {
    400: "The request, or the settings that it needs, are wrong.",
    401: "There is no valid token.",
    403: "The token's scopes or workspaces do not cover it, or the host or origin is wrong.",
    404: "The resource does not exist.",
    409: "The request conflicts with the current state.",
    429: "There are too many requests.",
    503: "The ledger cannot be used.",
}
_BODY_FAILURES = {
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not JSON.",
}
_SERVER_SENT = {"type": "object", "properties": {name: {"type": "string"} for name in ("id", "data")}}


def openapi(operations: Sequence[HttpOperation]) -> dict[str, Any]:
    shapes = [Failure, *(shape for each in operations for shape in _shapes(each))]
    described, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(shapes, described, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _operation(operation, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Retinue", "version": version("retinue")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _shapes(operation: HttpOperation) -> list[Any]:
    parameters = [field.type for field in msgspec.structs.fields(operation.parameters)]
    return list(
        filter(None, [*map(_without_null, parameters), operation.hints.get("body"), _result(operation)])
    )


def _without_null(shape: Any) -> Any:
    """Return the type without its `None`, which a query string cannot spell."""
    return get_args(shape)[0] if type(None) in get_args(shape) else shape


def _result(operation: HttpOperation) -> Any:
    shape = operation.hints["return"]
    if shape is StreamingResponse:
        return None
    return get_args(shape)[0] if get_origin(shape) is WithStatus else shape


def _operation(operation: HttpOperation, schemas: dict[Any, Any]) -> dict[str, Any]:
    def content(shape: Any) -> dict[str, Any]:
        if shape is None:
            return {"text/event-stream": {"schema": _SERVER_SENT}}
        return {"application/json": {"schema": schemas[shape]}}

    summary, _, description = (inspect.getdoc(operation.handler) or "").partition("\n\n")
    body = operation.hints.get("body")
    failures = {
        status: (text, Failure) for status, text in (_FAILURES | (_BODY_FAILURES if body else {})).items()
    }
    results = {status: (text, _result(operation)) for status, text in operation.statuses.items()}
    described: dict[str, Any] = {
        "operationId": operation.handler.__name__,
        "tags": [operation.tag],
        "summary": summary,
        "description": f"{description}\n\nNeeds the scope `{operation.scope}`.".strip(),
        "security": [{"token": [operation.scope]}],
        "parameters": [
            {
                "name": field.name,
                "in": "path" if field.name in operation.path_names else "query",
                "required": field.required,
                "schema": schemas[_without_null(field.type)],
            }
            for field in msgspec.structs.fields(operation.parameters)
        ],
        "responses": {
            str(status): {"description": text, "content": content(shape)}
            for status, (text, shape) in sorted((failures | results).items())
        },
    }
    if _result(operation) is None:
        described["responses"]["204"] = {"description": "Nothing more will come."}
    if body:
        is_required = any(field.required for field in msgspec.structs.fields(body))
        return described | {"requestBody": {"required": is_required, "content": content(body)}}
    return described
