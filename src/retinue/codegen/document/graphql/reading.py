"""Reading a GraphQL schema as a document, with the user's operations or else one for each root field."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from graphql import print_ast
from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.checking import convert_setting
from retinue.codegen.document.graphql.fragments import Fragments
from retinue.codegen.document.graphql.sdl import Field, Sdl, description_of
from retinue.codegen.document.graphql.selections import FieldSelector
from retinue.codegen.document.graphql.types import Scalar, Types
from retinue.codegen.document.graphql.validation import Validator
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Content, GraphqlDefinition, Operation, Response
from retinue.codegen.document.model.names import Name
from retinue.codegen.document.model.schemas import Schema
from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.read.arrangement import ModelEntry, arrange
from retinue.codegen.document.read.naming import Naming, Unnamed, name_operations
from retinue.codegen.document.read.renaming import ModelRenames
from retinue.codegen.document.sources import Sources
from retinue.core.errors import suggest

_SETTING = "enrichments.graphql"
_JSON = "application/json"


class _OperationEnrichment(Struct, frozen=True, forbid_unknown_fields=True):
    selection: str


def read_graphql(
    sources: Sources, enrichments: Mapping[str, dict[str, Any]], names: Names
) -> tuple[Document, list[Issue]]:
    """Return the document and its issues. The enrichments describe custom scalars and selections."""
    declared = [key for key, table in enrichments.items() if "type" in table]
    sdl = Sdl(sources, declared, with_lines=False)
    if sdl.issues:
        sdl = Sdl(sources, declared, with_lines=True)
    roots = {
        f"{kind.upper()} {name}": (kind, field)
        for kind, root in sdl.roots.items()
        for name, field in sdl.types[root].fields.items()
    }
    pruned = [
        f"{kind.upper()} {name}"
        for kind, root in sdl.roots.items()
        for on, name in sdl.pruned_fields
        if on == root
    ]
    scalars, selections = _split_enrichments(enrichments, sdl, [*pruned, *roots])
    types = Types(sdl, scalars, ModelRenames(names.models), coerces=sources.documents is not None)
    fragments: list[str] = []
    definitions: dict[str, GraphqlDefinition] = {}
    if sources.documents is None:
        operations = _root_operations(types, roots, selections, names)
    else:
        from retinue.codegen.document.graphql.operations import UserOperations

        own = UserOperations(types, sources.documents, names)
        operations, pruned, definitions = own.operations, own.pruned, own.definitions
        fragments = list(own.fragments.values())
        sdl.issues += own.issues
        if selections:
            problem = (
                f"With `documents`, a `selection` in `{_SETTING}` is not used. Write it as an operation."
            )
            sdl.issues.append(Issue("warning", "", problem))
    types.renames.check(types.entries)
    models = arrange(types.entries, types.schemas, types.references)
    models |= {key: replace(models[key], is_fragment=True) for key in fragments}
    hint = f"Say what it is in `{_SETTING}`."
    unknown = [
        Issue("info", one.at, f"The scalar `{name}` takes any value. {hint}")
        for name, one in sdl.types.items()
        if one.kind == "scalar" and name not in scalars
    ]
    components = tuple(models[name] for name in (*sdl.types, *fragments))
    fields = (field for one in sdl.types.values() for field in one.fields.values() if field.arguments)
    arguments = {field.at: types.arguments(field.at, field.arguments) for field in fields}
    formats = frozenset(one.format for one in scalars.values() if one.type == "number" and one.format)
    return Document(
        models,
        components,
        tuple(operations),
        (),
        tuple(pruned),
        is_graphql=True,
        arguments=arguments,
        number_formats=formats,
        definitions=definitions,
        root_types={} if sources.documents is None else sdl.roots,
    ), sdl.issues + unknown


def _root_operations(
    types: Types, roots: Mapping[str, tuple[str, Field]], selections: Mapping[str, str], names: Names
) -> list[Operation]:
    found = {
        # A query keeps the plain name.
        f"{kind != 'query'} {route}": Unnamed(
            field.at, route.split()[1], kind, route.split()[1], (kind.title(),)
        )
        for route, (kind, field) in roots.items()
    }
    on_wire, namings = name_operations(found, {}, Names()), name_operations(found, {}, names)
    builder = _OperationBuilder(types)
    return [
        builder.build(kind, field, on_wire[key].name, namings[key], selections.get(route))
        for key, (route, (kind, field)) in zip(found, roots.items(), strict=True)
    ]


def _split_enrichments(
    enrichments: Mapping[str, dict[str, Any]], sdl: Sdl, routes: list[str]
) -> tuple[dict[str, Scalar], dict[str, str]]:
    """Return the enrichments of custom scalars by name, and the custom selections by route."""
    by_name = {key: route for route in reversed(routes) for key in (route, route.split()[1])}
    custom = [name for name, one in sdl.types.items() if one.kind == "scalar"]
    scalars, selections = {}, {}
    for key, table in enrichments.items():
        if key in custom:
            scalars[key] = convert_setting(table, Scalar, sdl.types[key].at, f"{_SETTING}.{key}")
        elif key in by_name:
            selections[by_name[key]] = convert_setting(
                table, _OperationEnrichment, "", f"{_SETTING}.{key}"
            ).selection
        else:
            hint = suggest(key, [*custom, *(route.split()[1] for route in routes)])
            raise DocumentError("", f"`{_SETTING}.{key}` names no custom scalar or operation. {hint:.200}")
    return scalars, selections


class _OperationBuilder:
    def __init__(self, types: Types) -> None:
        self._types = types
        self._fragments = Fragments(types)

    def build(self, kind: str, field: Field, on_wire: Name, naming: Naming, custom: str | None) -> Operation:
        try:
            return self._operation(kind, field, on_wire, naming, custom)
        except ValueError as error:
            raise DocumentError(
                field.at, f"`{_SETTING}.{field.node.name.value}.selection`: {error}"
            ) from None

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self._types.sdl)

    def _operation(
        self, kind: str, field: Field, on_wire: Name, naming: Naming, custom: str | None
    ) -> Operation:
        root, name, tag = field.node.name.value, naming.name, naming.tag
        selected, fragments, inner, extra_variables = self._select(field, custom)
        variables = field.arguments | {
            key: one for key, one in extra_variables.items() if key not in field.arguments
        }
        declared = _in_parentheses([f"${key}: {_variable_type(one)}" for key, one in variables.items()])
        passed = _in_parentheses([f"{key}: ${key}" for key in field.arguments])
        query = f"{kind} {on_wire.pascal}{declared} {{ {root}{passed}{selected} }}"
        if custom is not None:
            self._validator.check(query)

        def content(role: str, schema: Schema) -> tuple[Content]:
            candidates = [f"{name.pascal} {role}", f"{name.pascal} Operation {role}"]
            entry = ModelEntry(field.at, root, candidates, 2, (name, tag))
            return (Content(_JSON, self._types.add(f"{role} {field.at} {kind}", entry, schema)),)

        return Operation(
            at=field.at,
            item=root,
            name=name,
            member=naming.member,
            method=kind,
            path=root,
            webhook=False,
            tags=naming.tags,
            tag=tag,
            summary="",
            description=description_of(field.node),
            deprecated=field.deprecated,
            parameters=(),
            parameter_models={},
            body=content("Variables", self._types.arguments(field.at, variables)) if variables else (),
            body_required=any(one.must_be_given for one in variables.values()),
            responses=(
                Response("200", "", content("Response", replace(self._types.of(field, inner), notes=None))),
            ),
            graphql="\n".join([query, *fragments]),
        )

    def _select(
        self, field: Field, custom: str | None
    ) -> tuple[str, list[str], Schema | None, dict[str, Field]]:
        """Return the text after the field, the fragments that it needs, its type, and its own variables."""
        if self._types.sdl.is_leaf(field.target):
            if custom is not None:
                raise ValueError(f"`{field.target}` has no fields to select.")
            return "", [], None, {}
        on = self._types.sdl.types[field.target]
        if custom is None:
            fragment = self._fragments.details(on)
            return f" {{ ...{fragment.name} }}", list(fragment.texts.values()), fragment.schema, {}
        selection = FieldSelector(self._types, on, custom)
        return f" {selection.text}", [], selection.schema, selection.variables


def _variable_type(argument: Field) -> str:
    """Return the type of an argument's variable, which is optional if the argument has a default."""
    written = print_ast(argument.node.type)
    return written if argument.must_be_given else written.removesuffix("!")


def _in_parentheses(items: list[str]) -> str:
    return f"({', '.join(items)})" if items else ""
