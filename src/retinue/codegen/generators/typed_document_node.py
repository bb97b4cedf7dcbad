"""A `TypedDocumentNode` for each GraphQL operation and fragment that a user wrote, for Apollo and urql."""

import json
from typing import Any

from retinue.codegen.authoring import (
    Generator,
    GeneratorInfo,
    Insert,
    Model,
    NotSupported,
    Operation,
    Projection,
    Snippet,
    indented,
)
from retinue.codegen.generators import typescript
from retinue.codegen.generators.typescript import Type
from retinue.codegen.lang.typescript import INDENT, LANGUAGE, ModelProjection, OperationProjection, file_stem

__all__ = ["GENERATOR", "FragmentDocument", "OperationDocument"]

_INFO = GeneratorInfo("typed-document-node")


class OperationDocument(OperationProjection):
    """An operation with the fragments that it needs, typed with its result and its variables."""

    generator = _INFO

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}Document"

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"documents/operations/{file_stem(subject.name)}.ts"

    def render(self, subject: Operation) -> Snippet:
        if subject.at not in self.document.definitions:
            raise NotSupported(
                "It is for GraphQL operations that you wrote. Name their files in `documents`."
            )
        *variables, result = (self.insert(Type, self.document.models[key]) for key in subject.models)
        types = f"{result}, {variables[0] if variables else '{ [key: string]: never }'}"
        return _document(self, _syntax(self), types)


class FragmentSyntax(ModelProjection):
    """A fragment's syntax tree, which all the documents that spread it share."""

    generator = _INFO

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"{subject.name.pascal}Definition"

    @staticmethod
    def export_path(subject: Model) -> str:
        return f"documents/fragments/{file_stem(subject.name)}.ts"

    def render(self, subject: Model) -> Snippet:
        return f"export const {self.identifier(subject)}: unknown = {_syntax(self)};"


class FragmentDocument(FragmentSyntax):
    """A fragment with those that it needs, as a cache reads and writes it."""

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"{subject.name.pascal}Doc"

    def render(self, subject: Model) -> Snippet:
        return _document(self, self.insert(FragmentSyntax, subject), f"{self.insert(Type, subject)}, unknown")


def _syntax(projection: Projection[Any]) -> Snippet:
    return json.dumps(projection.document.definitions[projection.subject.at].syntax, separators=(",", ":"))


def _document(projection: Projection[Any], first: Snippet, types: Snippet) -> Snippet:
    document, subject = projection.document, projection.subject
    keys = document.definitions[subject.at].fragments
    parts = [first, *(projection.insert(FragmentSyntax, document.models[key]) for key in keys)]
    projection.register("@graphql-typed-document-node/core", "type TypedDocumentNode as Typed$")
    listed = indented("\n".join(f"{part}," for part in parts), INDENT)
    body = indented(f'kind: "Document",\ndefinitions: [\n{listed}\n],', INDENT)
    return f"export const {projection.identifier(subject)} = {{\n{body}\n}} as unknown as Typed$<{types}>;"


def _on_model(insert: Insert, model: Model) -> None:
    if model.is_fragment:
        insert(FragmentDocument, model)


GENERATOR = Generator(
    info=_INFO,
    language=LANGUAGE,
    folders=("documents",),
    on_model=_on_model,
    on_operation=lambda insert, operation, _: insert(OperationDocument, operation),
    peers=(typescript.GENERATOR,),
)
