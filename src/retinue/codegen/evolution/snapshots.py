"""Taking a snapshot of a parsed document."""

from collections.abc import Callable, Iterable

from retinue.codegen.document.model.access import Scheme
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Content, Encoding, Model, Operation, Response
from retinue.codegen.document.model.names import fingerprint
from retinue.codegen.evolution.reduction import Reducer
from retinue.codegen.evolution.shapes import (
    EDITION,
    FORMAT,
    ApiShape,
    Contents,
    FlowShape,
    OperationShape,
    SchemaShape,
    SchemeShape,
)


def take_snapshot(
    document: Document, is_wanted: Callable[[Model | Operation], bool] = lambda _: True
) -> ApiShape:
    """Return a snapshot of the wanted operations and components, with all the models that they need."""
    reducer = Reducer(document)
    root_types = document.root_types
    shape_of = _user_operation_shape if root_types else _operation_shape
    operations = [shape_of(document, reducer, one) for one in document.operations if is_wanted(one)]
    for model in document.components:
        if not model.is_fragment and (is_wanted(model) or model.item in root_types.values()):
            reducer.refer(model)
    models = reducer.models()
    if root_types:
        _name_fragments(document, models)
    elif document.is_graphql:
        _use_whole_types(document, reducer, operations)
        models = reducer.models()
        roots = {one.at for one in document.operations}
        for shape in models.values():  # a root field is reported as an operation instead
            shape.properties = {name: part for name, part in shape.properties.items() if part.at not in roots}
    return ApiShape(
        format=FORMAT,
        edition=EDITION,
        graphql=document.is_graphql,
        servers=tuple(sorted(server.default_url for server in document.servers)),
        broken=tuple(sorted((*document.pruned_components, *document.pruned_operations))),
        too_deep=tuple(sorted(reducer.too_deep)),
        schemes={one.key: _scheme_shape(one) for one in sorted(document.schemes, key=lambda one: one.key)},
        roots=dict(sorted(root_types.items())),
        operations=tuple(sorted(operations, key=lambda one: (one.webhook, one.path, one.method))),
        models=dict(sorted(models.items())),
    )


def _operation_shape(document: Document, reducer: Reducer, operation: Operation) -> OperationShape:
    def contents(entries: Iterable[Content]) -> Contents:
        return {
            one.media_type: reducer.part(one.model) if one.model else SchemaShape("any", at=operation.at)
            for one in sorted(entries, key=lambda one: one.media_type)
        }

    parameters = {place: reducer.part(key) for place, key in operation.parameter_models.items()}
    for parameter in operation.parameters:
        if shape := parameters[parameter.place].properties.get(parameter.name):
            shape.style, shape.only = _style(parameter.encoding, parameter.place), None
    prose = operation.summary + operation.description
    responses = sorted(operation.responses, key=lambda one: one.status)
    return OperationShape(
        id=operation.item,
        name=operation.name.pascal,
        member="" if operation.member == operation.name else operation.member.pascal,
        tag=operation.tag.pascal,
        method=operation.method,
        path=operation.path,
        at=operation.at,
        webhook=operation.webhook,
        deprecated=operation.deprecated,
        about=fingerprint(prose) if prose else "",
        security=tuple(
            {_credential(one.scheme): tuple(sorted(one.scopes)) for one in alternative}
            for alternative in operation.security
        ),
        schemes=tuple(
            {one.scheme.key: tuple(sorted(one.scopes)) for one in alternative}
            for alternative in operation.security
        ),
        servers=tuple(sorted(server.default_url for server in operation.servers)),
        parameters=parameters,
        body=contents(operation.body),
        body_required=operation.body_required,
        encodings={
            name: style
            for one in sorted(operation.body, key=lambda one: one.media_type)
            for name, encoding in sorted(one.encodings.items())
            if (style := _style(encoding, "query"))
        },
        responses={one.status: contents(one.contents) for one in responses},
        headers={one.status: _headers(reducer, operation, one) for one in responses if one.headers},
    )


def _user_operation_shape(document: Document, reducer: Reducer, operation: Operation) -> OperationShape:
    """Return a user's operation, with the whole root type as its result and no line that an edit moves."""
    at, result = f"/{operation.method}/{operation.item}", operation.responses[0].contents[0]
    assert result.model
    names = (document.models[result.model].name.pascal,)
    whole = SchemaShape("ref", document.root_types[operation.method], names=names)
    body = {one.media_type: reducer.part(one.model) for one in operation.body if one.model}
    pending = [whole, *body.values()]
    for shape in pending:
        shape.at = at
        pending += (part for _, part in shape.parts())
    return OperationShape(
        id=operation.item,
        name=operation.name.pascal,
        member="" if operation.member == operation.name else operation.member.pascal,
        tag=operation.tag.pascal,
        method=operation.method,
        path="",
        at=at,
        body=body,
        responses={"200": {result.media_type: whole}},
    )


def _name_fragments(document: Document, models: dict[str, SchemaShape]) -> None:
    """Let the name of each fragment's model stand for the type that the fragment is on."""
    for model in (one for one in document.components if one.is_fragment):
        if shape := models.get(document.definitions[model.at].syntax["typeCondition"]["name"]["value"]):
            shape.names += (model.name.pascal,)


def _headers(reducer: Reducer, operation: Operation, response: Response) -> SchemaShape:
    shapes = {}
    for header in sorted(response.headers, key=lambda one: one.name):
        shape = shapes[header.name] = reducer.reduce(header.schema)
        shape.at, shape.required = header.at, header.required
    return SchemaShape("object", properties=shapes, at=f"{operation.at}/responses/{response.status}/headers")


def _use_whole_types(document: Document, reducer: Reducer, operations: list[OperationShape]) -> None:
    """Replace each GraphQL result with the field's whole type, since a client may select any of it."""
    owners = {model.at: model for model in document.components}
    for one in operations:
        field = getattr(owners[one.at.rpartition("/")[0]].schema, "properties", {})[one.path]
        contents = one.responses["200"]
        for media_type, selected in contents.items():
            contents[media_type] = whole = reducer.reduce(field)
            whole.names, whole.deprecated, whole.arguments = selected.names, False, None


def _style(encoding: Encoding, place: str) -> str:
    """Describe how a parameter or a field is written, or return "" if that is the default for its place."""
    fields = [
        f"{name} as {how}"
        for name, one in sorted(dict(encoding.fields).items())
        if (how := _style(one, "query"))
    ]
    if fields:
        return f"a form, with {' and '.join(fields)}"
    default = "form" if place in ("query", "cookie") else "simple"
    style = encoding.style or default
    explodes = style == "form" if encoding.explode is None else encoding.explode
    explodes |= style == "deepObject"  # `explode` makes no difference to this style
    if (style, explodes) == (default, default == "form"):
        return encoding.media_type
    return encoding.media_type or (f"{style}, exploded" if explodes else style)


def _scheme_shape(scheme: Scheme) -> SchemeShape:
    flows = {one.name: FlowShape(dict(one.urls), tuple(sorted(one.scopes))) for one in scheme.flows}
    return SchemeShape(
        scheme.name.pascal, scheme.at, _credential(scheme), scheme.protocol, dict(sorted(flows.items()))
    )


def _credential(scheme: Scheme) -> str:
    """Describe a credential by how it is sent, since its name in the document is not on the wire."""
    if scheme.kind == "key":
        name = scheme.parameter.lower() if scheme.place == "header" else scheme.parameter
        return f"a key in the {scheme.place} {name}"
    return {"bearer": "a bearer token", "basic": "a password"}.get(scheme.kind, scheme.key)
