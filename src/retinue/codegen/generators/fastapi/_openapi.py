"""Describes the routes in the application's own OpenAPI document, and so on its `/docs` page."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Depends, Request
from fastapi.openapi.models import APIKey, HTTPBase
from fastapi.security.base import SecurityBase
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from ..python_http.runtime.bodies import Body
from ..python_http.runtime.encoding import Scheme, Slot
from ..python_http.runtime.limits import DOCUMENTED_MODELS
from ._routes import Route


class Documentation(dict[str, Any]):
    """An `openapi_extra` that is filled in only when FastAPI reads it, since that builds every model."""

    def __init__(self, route: Route) -> None:
        super().__init__(responses={})
        self._route = route

    def items(self) -> Any:
        route = self._route
        groups = {place: _schema(TypeAdapter(model())) for place, model in route.models.items()}
        self["parameters"] = [_parameter(slot, groups[slot.place]) for slot in route.parameters.values()]
        if route.bodies:
            self["requestBody"] = {"required": route.body_required, "content": _content(route.bodies)}
        for status, bodies in route.replies.items():
            self["responses"][status] = {"description": "", "content": _content(bodies)}
        return super().items()


class _Note(SecurityBase):
    """A dependency that does nothing but declare a security scheme to FastAPI."""

    def __init__(self, name: str, scheme: Scheme) -> None:
        self.scheme_name = name
        key = {"in": scheme.place, "name": scheme.parameter}
        self.model = APIKey.model_validate(key) if scheme.kind == "key" else HTTPBase(scheme=scheme.kind)

    async def __call__(self, request: Request) -> None:
        pass


class _Schemas(GenerateJsonSchema):
    def is_instance_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "binary"}  # a file

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass


def security_notes(route: Route, schemes: Mapping[str, Scheme]) -> list[Any]:
    names = dict.fromkeys(name for scopes in route.security for name in scopes)
    return [Depends(_Note(name, schemes[name])) for name in names if schemes[name].kind != "other"]


def _parameter(slot: Slot, group: dict[str, Any]) -> dict[str, Any]:
    schema = {"schema": group["properties"][slot.name]}
    is_known = slot.style not in ("", "cookie", "querystring")  # FastAPI writes OpenAPI 3.1
    style = {"explode": slot.explodes, **({"style": slot.style} if is_known else {})}
    how = {"content": {"application/json": schema}} if slot.json else {**schema, **style}
    return {"name": slot.name, "in": slot.place, "required": slot.name in group.get("required", ()), **how}


def _content(bodies: Sequence[Body]) -> dict[str, Any]:
    plain = {"text": {"type": "string"}, "binary": {"type": "string", "format": "binary"}}
    return {body.media_type: {"schema": plain.get(body.medium) or _schema(body.adapter)} for body in bodies}


def _schema(adapter: TypeAdapter[Any]) -> dict[str, Any]:
    """Return a type's JSON Schema with its references inlined, since a route cannot add components."""
    root = adapter.json_schema(schema_generator=_Schemas, ref_template="{model}")
    definitions, room = root.pop("$defs", {}), iter(range(DOCUMENTED_MODELS))

    def expanded(node: Any, above: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [expanded(item, above) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(name := node.get("$ref"), str) and name in definitions:
            is_cut = name in above or next(room, None) is None
            return {"title": name} if is_cut else expanded(definitions[name], (*above, name))
        ignored = "discriminator" if "oneOf" in node else None  # its mapping holds references
        return {key: expanded(member, above) for key, member in node.items() if key != ignored}

    return dict(expanded(root, ()))
