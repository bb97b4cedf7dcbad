"""Reading the operations and fragments that a user wrote as a document's operations and models."""

from collections.abc import Mapping
from functools import cache

from graphql import language as ast
from msgspec.structs import replace

from retinue.codegen.document.graphql.definitions import Definition, location_of, read_definitions, text_of
from retinue.codegen.document.graphql.results import ResultTypes
from retinue.codegen.document.graphql.sdl import Field, description_of
from retinue.codegen.document.graphql.types import Types
from retinue.codegen.document.graphql.vetting import SoundDefinitions
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.items import Content, GraphqlDefinition, Operation, Response
from retinue.codegen.document.model.names import pascal
from retinue.codegen.document.model.schemas import Array, Schema, Union
from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.read.arrangement import ModelEntry
from retinue.codegen.document.read.naming import Naming, Unnamed, name_operations

_JSON = "application/json"


class UserOperations:
    """The operations in a user's files. Creating this adds their models to `types`."""

    def __init__(self, types: Types, files: Mapping[str, bytes], names: Names) -> None:
        self.issues: list[Issue] = []
        self.operations: list[Operation] = []
        self.fragments: dict[str, str] = {}
        """The key of each fragment's model, by the fragment's name."""
        self.definitions: dict[str, GraphqlDefinition] = {}
        self._types = types
        self._text = cache(lambda definition: text_of(definition.node))
        written = read_definitions(files, types.sdl, self.issues)
        if not (written or self.issues):
            raise DocumentError("", "The files that `documents` names hold no operation or fragment.")
        self._sound = sound = SoundDefinitions(types.sdl, written, self.issues)
        self._results = ResultTypes(types, sound.fragments)
        # A broken operation keeps its name, so that a rename of it is not an error too.
        found = {
            one.name: Unnamed(one.at, one.name, one.kind, one.name, (one.kind.title(),))
            for one in reversed(written)
            if one.name and one.kind != "fragment"
        }
        namings = name_operations(found, {}, names)
        for one in (*sound.fragments.values(), *sound.operations):
            try:
                if sound.lacks_fragment(one):
                    sound.reject(one)
                else:
                    self._add(one, namings)
            except DocumentError as error:
                self.issues.append(error.issue)
                sound.reject(one)
        read = {one.item for one in self.operations}
        self.pruned = [
            f"{one.method.upper()} {name}" for name, one in sorted(found.items()) if name not in read
        ]

    def _add(self, definition: Definition, namings: Mapping[str, Naming]) -> None:
        needed = self._sound.needed_by(definition)
        if definition.kind == "fragment":
            name = f"{pascal(definition.name)}Fragment"
            entry = ModelEntry(definition.at, name, [name, f"{name} Selection"], 1)
            self.fragments[definition.name] = self._results.add(definition, entry)
        else:
            self.operations.append(self._operation(definition, namings[definition.name], needed))
        keys = tuple(self.fragments[one.name] for one in needed)
        self.definitions[definition.at] = GraphqlDefinition(definition.syntax, keys)

    def _operation(self, definition: Definition, naming: Naming, needed: list[Definition]) -> Operation:
        name = naming.name.pascal + definition.kind.title()

        def entry(spelling: str) -> ModelEntry:
            candidates = [spelling, f"{spelling} Operation"]
            return ModelEntry(definition.at, definition.name, candidates, 2, (naming.name, naming.tag))

        result = self._results.add(definition, entry(name))
        variables = dict(map(_variable, definition.node.variable_definitions or ()))
        body: tuple[Content, ...] = ()
        if variables:
            schema = self._types.arguments(definition.at, variables)
            schema = replace(schema, properties={k: _or_single(one) for k, one in schema.properties.items()})
            key = self._types.add(f"variables {definition.name}", entry(f"{name}Variables"), schema)
            body = (Content(_JSON, key),)
        return Operation(
            at=definition.at,
            item=definition.name,
            name=naming.name,
            member=naming.member,
            method=definition.kind,
            path="",
            webhook=False,
            tags=naming.tags,
            tag=naming.tag,
            summary="",
            description=description_of(definition.node),
            deprecated=False,
            parameters=(),
            parameter_models={},
            body=body,
            body_required=any(one.must_be_given for one in variables.values()),
            responses=(Response("200", "", (Content(_JSON, result),)),),
            graphql="\n".join(map(self._text, (definition, *needed))),
        )


def _variable(node: ast.VariableDefinitionNode) -> tuple[str, Field]:
    name = node.variable.name
    argument = ast.InputValueDefinitionNode(
        name=name, type=node.type, default_value=node.default_value, description=node.description
    )
    return name.value, Field(location_of(node), argument, {})


def _or_single(schema: Schema) -> Schema:
    """Let a list variable take a single item too, as a server does."""
    if not isinstance(schema, Array):
        return schema
    members = (replace(schema, nullable=False, notes=None), replace(schema.items, nullable=False))
    return Union(schema.at, schema.nullable, schema.notes, members)
