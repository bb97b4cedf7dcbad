"""Converting Swagger 2's structure to OpenAPI 3's. Schemas and malformed parts are left as they are."""

from typing import Any, NamedTuple

from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.origins import Origins
from retinue.codegen.document.load.outline import METHODS
from retinue.codegen.document.load.resolver import Resolver

Object = dict[str, Any]

_JSON = "application/json"
_MULTIPART = "multipart/form-data"
_URLENCODED = "application/x-www-form-urlencoded"
_PARAMETER_FIELDS = ("name", "in", "description", "required", "deprecated", "allowEmptyValue", "example")
_QUERY_STYLES = {"csv": "form", "multi": "form", "ssv": "spaceDelimited", "pipes": "pipeDelimited"}
_REPLACED_AT_ROOT = (
    *("swagger", "openapi", "host", "basePath", "schemes", "consumes", "produces"),
    *("definitions", "parameters", "responses", "securityDefinitions"),
)
_FLOWS = {
    "implicit": ("implicit", ("authorizationUrl",)),
    "password": ("password", ("tokenUrl",)),
    "application": ("clientCredentials", ("tokenUrl",)),
    "accessCode": ("authorizationCode", ("authorizationUrl", "tokenUrl")),
}


class _Parameter(NamedTuple):
    fields: Object
    at: str


class SwaggerUpgrade:
    """The conversion of one document.

    It follows references to parameters and responses, since their new form depends on where they are used.
    """

    def __init__(self, root: Object, resolver: Resolver, origins: Origins, issues: list[Issue]) -> None:
        self._root = root
        self._resolver = resolver
        self._note, self._locate = origins.note, origins.locate
        self._issues = issues
        self._warned: set[Issue] = set()

    def document(self) -> Object:
        root = self._root
        api: Object = {"openapi": "3.0.3"} | _only(root, ("info",))
        if found := _servers(root, root.get("schemes")):
            api["servers"] = self._note(found, "/host" if "host" in root else "/basePath")
        api |= _without(root, _REPLACED_AT_ROOT)
        if isinstance(paths := root.get("paths"), dict):
            at = self._locate(paths, "/paths")
            api["paths"] = self._note(
                {
                    path: item if path.startswith("x-") else self._path_item(item, child(at, path))
                    for path, item in paths.items()
                },
                at,
            )
        if components := self._components():
            api["components"] = components
        return api

    def _components(self) -> Object:
        root = self._root
        components = dict(root["components"]) if isinstance(root.get("components"), dict) else {}
        if (definitions := root.get("definitions")) is not None:
            components["schemas"] = self._note(definitions, self._locate(definitions, "/definitions"))
        consumes, produces = _media_types(root.get("consumes")), _media_types(root.get("produces"))
        for name, node, at in self._section("parameters"):
            if node.get("in") == "body":
                components.setdefault("requestBodies", {})[name] = self._body(_Parameter(node, at), consumes)
            elif node.get("in") != "formData":
                components.setdefault("parameters", {})[name] = self._parameter(node, at)
        for name, node, at in self._section("responses"):
            components.setdefault("responses", {})[name] = self._response(node, at, produces)
        for name, node, at in self._section("securityDefinitions"):
            components.setdefault("securitySchemes", {})[name] = self._note(_security_scheme(node), at)
        return components

    def _section(self, key: str) -> list[tuple[str, Object, str]]:
        section = self._root.get(key)
        if not isinstance(section, dict):
            return []
        at = self._locate(section, f"/{key}")
        followed = ((name, *self._follow(node, child(at, name))) for name, node in section.items())
        return [(name, node, node_at) for name, node, node_at in followed if isinstance(node, dict)]

    def _follow(self, node: object, at: str) -> tuple[Any, str]:
        """Follow a reference. A broken one is kept, so that it fails only the item that needs it."""
        at = self._locate(node, at)
        try:
            return self._resolver.follow(node, at)
        except DocumentError:
            return self._note(node, at), at

    def _path_item(self, node: object, at: str) -> object:
        item, at = self._follow(node, at)
        if not _is_resolved(item):
            return item
        shared = self._parameters(item, at)
        upgraded = {
            key: self._operation(value, child(at, key), shared) if key in METHODS else value
            for key, value in item.items()
        }
        return self._note(self._with_plain_parameters(upgraded, shared), at)

    def _operation(self, node: object, at: str, shared: list[_Parameter]) -> object:
        operation, at = self._follow(node, at)
        if not _is_resolved(operation):
            return operation
        own = self._parameters(operation, at)
        upgraded = self._with_plain_parameters(
            _without(operation, ("consumes", "produces", "schemes", "responses")), own
        )
        consumes, produces = (
            _media_types(operation.get(key, self._root.get(key))) for key in ("consumes", "produces")
        )
        bodies = [each for each in shared + own if _place(each) == "body"]
        form = {str(each.fields.get("name")): each for each in shared + own if _place(each) == "formData"}
        if bodies:
            upgraded["requestBody"] = self._body(bodies[-1], consumes)
            for extra in [*form.values(), *(each for each in bodies[:-1] if each in own)]:
                self._warn(
                    extra.at, "This parameter is ignored, as its operation has another one as its body."
                )
        elif form:
            upgraded["requestBody"] = self._form(form, consumes, child(at, "parameters") if own else at)
        if "responses" in operation:
            upgraded["responses"] = self._responses(operation["responses"], child(at, "responses"), produces)
        if "schemes" in operation and (found := _servers(self._root, operation["schemes"])):
            upgraded["servers"] = self._note(found, child(at, "schemes"))
        return self._note(upgraded, at)

    def _parameters(self, owner: Object, at: str) -> list[_Parameter]:
        listed = owner.get("parameters")
        return [
            _Parameter(*self._follow(node, f"{at}/parameters/{index}"))
            for index, node in enumerate(listed if isinstance(listed, list) else ())
        ]

    def _with_plain_parameters(self, owner: Object, parameters: list[_Parameter]) -> Object:
        plain = [self._parameter(*each) for each in parameters if _place(each) not in ("body", "formData")]
        if plain:
            return owner | {"parameters": plain}
        return _without(owner, ("parameters",)) if parameters else owner

    def _parameter(self, node: Object, at: str) -> object:
        """Convert a parameter, or a response's header, which is a parameter without a name or a place."""
        if not _is_resolved(node):
            return node
        parameter = _only(node, _PARAMETER_FIELDS) | _extensions(node)
        parameter.pop("x-nullable", None)
        if "x-example" in parameter:
            parameter["example"] = parameter.pop("x-example")
        if node.get("in") == "path":
            parameter["required"] = True
        if node.get("in") != "query":
            parameter.pop("allowEmptyValue", None)
        return self._note(parameter | self._style(node, at) | {"schema": self._schema(node, at)}, at)

    def _schema(self, parameter: Object, at: str) -> Any:
        if "schema" in parameter and "type" not in parameter:
            return self._note(parameter["schema"], child(at, "schema"))
        parameter_keys = (*_PARAMETER_FIELDS, *_extensions(parameter), "collectionFormat", "schema")
        return self._note(_without(parameter, parameter_keys) | _only(parameter, ("x-nullable",)), at)

    def _style(self, parameter: Object, at: str) -> Object:
        if parameter.get("type") != "array":
            return {}
        written = str(parameter.get("collectionFormat", "csv"))
        styles = _QUERY_STYLES if parameter.get("in") in ("query", "formData") else {"csv": "simple"}
        if written in styles:
            return {"style": styles[written], "explode": written == "multi"}
        self._warn(at, f"OpenAPI 3 has no style for `collectionFormat: {written}` here, so commas are used.")
        return {"style": styles["csv"], "explode": False, "x-collectionFormat": written}

    def _body(self, parameter: _Parameter, consumes: list[str]) -> Object:
        node, at = parameter
        schema = self._schema(node, at)
        content = {kind: self._note({"schema": schema}, at) for kind in consumes or [_JSON]}
        return self._note(
            _only(node, ("description", "required")) | _extensions(node) | {"content": content}, at
        )

    def _form(self, fields: dict[str, _Parameter], consumes: list[str], at: str) -> Object:
        properties, encoding, has_file = {}, {}, False
        for name, (node, field_at) in fields.items():
            schema = self._schema(node, field_at)
            if isinstance(schema, dict):
                described = schema | _only(node, ("description", "deprecated", "example"))
                schema = self._note(described, self._locate(schema, field_at))
            properties[name] = schema
            if _is_file(schema) or _is_file(node.get("items")):
                has_file = True
            elif style := self._style(node, field_at):
                encoding[name] = _only(style, ("style", "explode"))
        required = [name for name, field in fields.items() if field.fields.get("required") is True]
        form = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        media = {"schema": self._note(form, at)} | ({"encoding": encoding} if encoding else {})
        fitting = (_MULTIPART,) if has_file else (_URLENCODED, _MULTIPART)
        kinds = [kind for kind in consumes if kind.lower().startswith(fitting)] or [fitting[0]]
        content = {kind: self._note(dict(media), at) for kind in kinds}
        return self._note(({"required": True} if required else {}) | {"content": content}, at)

    def _responses(self, node: object, at: str, produces: list[str]) -> object:
        responses, at = self._follow(node, at)
        if not _is_resolved(responses):
            return responses
        upgraded = {
            status: each if status.startswith("x-") else self._response(each, child(at, status), produces)
            for status, each in responses.items()
        }
        return self._note(upgraded, at)

    def _response(self, node: object, at: str, produces: list[str]) -> object:
        response, at = self._follow(node, at)
        if not _is_resolved(response):
            return response
        upgraded = {"description": ""} | _without(response, ("schema", "examples"))
        if isinstance(headers := response.get("headers"), dict):
            upgraded["headers"] = {
                name: self._parameter(*self._follow(header, child(f"{at}/headers", name)))
                for name, header in headers.items()
            }
        content: dict[str, Object] = {}
        described = {}
        if (schema := response.get("schema")) is not None:
            described = {"schema": self._note(schema, child(at, "schema"))}
            default = "application/octet-stream" if _is_file(schema) else _JSON
            content = {kind: dict(described) for kind in produces or [default]}
        if isinstance(examples := response.get("examples"), dict):
            for kind, example in examples.items():
                if "/" in kind:
                    content.setdefault(kind, dict(described))["example"] = example
                else:
                    upgraded.setdefault("x-examples", examples)
        if content:
            upgraded["content"] = {kind: self._note(media, at) for kind, media in content.items()}
        return self._note(upgraded, at)

    def _warn(self, at: str, message: str) -> None:
        if (issue := Issue("warning", at, message)) not in self._warned:
            self._warned.add(issue)
            self._issues.append(issue)


def _is_resolved(node: object) -> bool:
    return isinstance(node, dict) and "$ref" not in node


def _is_file(schema: object) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "file"


def _place(parameter: _Parameter) -> object:
    return parameter.fields.get("in") if _is_resolved(parameter.fields) else None


def _media_types(listed: object) -> list[str]:
    return [
        kind for kind in (listed if isinstance(listed, list) else [listed]) if kind and isinstance(kind, str)
    ]


def _only(node: Object, keys: tuple[str, ...]) -> Object:
    return {key: node[key] for key in keys if key in node}


def _without(node: Object, keys: tuple[str, ...]) -> Object:
    return {key: value for key, value in node.items() if key not in keys}


def _extensions(node: Object) -> Object:
    return {key: value for key, value in node.items() if key.startswith("x-")}


def _servers(root: Object, schemes: object) -> list[dict[str, str]]:
    host, base_path = root.get("host"), root.get("basePath")
    path = f"/{base_path.strip('/')}" if isinstance(base_path, str) else ""
    if not host or not isinstance(host, str):
        return [{"url": path}] if path else []
    address = host.rstrip("/") + path.rstrip("/")
    if "://" in host:
        return [{"url": address}]
    listed = [each for each in (schemes if isinstance(schemes, list) else [schemes]) if isinstance(each, str)]
    # Clients take the first server, so https comes first.
    ordered = sorted(listed or ["https"], key=lambda scheme: scheme != "https")
    return [{"url": f"{scheme}://{address}"} for scheme in ordered]


def _security_scheme(definition: Object) -> Object:
    if definition.get("type") == "basic":
        return definition | {"type": "http", "scheme": "basic"}
    if definition.get("type") != "oauth2" or str(definition.get("flow")) not in _FLOWS:
        return definition
    name, addresses = _FLOWS[definition["flow"]]
    flow = {key: definition[key] for key in addresses if key in definition}
    moved = ("flow", "authorizationUrl", "tokenUrl", "scopes")
    kept = {key: value for key, value in definition.items() if key not in moved}
    return kept | {"flows": {name: flow | {"scopes": definition.get("scopes") or {}}}}
