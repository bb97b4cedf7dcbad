"""Parsing a document's files into its typed model. Broken items are pruned, with all that depends on them."""

from typing import Any

from retinue.codegen.document.graphql import is_graphql
from retinue.codegen.document.issues import TOP, DocumentError, Issue, child
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Operation
from retinue.codegen.document.model.names import style_of
from retinue.codegen.document.model.settings import NO_CALL_SETTINGS, Names, OwnTypes
from retinue.codegen.document.read.arrangement import ModelEntry, arrange
from retinue.codegen.document.read.calls import with_call_settings
from retinue.codegen.document.read.catalog import ModelCatalog
from retinue.codegen.document.read.discriminators import Discriminators
from retinue.codegen.document.read.keywords import table, text_of
from retinue.codegen.document.read.operations import OperationReader
from retinue.codegen.document.read.renaming import ModelRenames, rename_fields
from retinue.codegen.document.read.schemas import SchemaReader
from retinue.codegen.document.sources import Sources


def parse(
    sources: Sources,
    *,
    exact: bool = True,
    graphql: dict[str, dict[str, Any]] | None = None,
    clients: dict[str, dict[str, Any]] | None = None,
    names: Names | None = None,
    types: OwnTypes | None = None,
) -> tuple[Document, list[Issue]]:
    """Return the document and its issues, or raise `DocumentError` if nothing can be read.

    Unless `exact` is set, objects with the same plain properties share them, and so share their locations.
    `graphql` holds the enrichments for a GraphQL schema, and `clients` those for calls.
    """
    names = names or Names()
    if is_graphql(sources):
        from retinue.codegen.document.graphql.reading import read_graphql

        document, issues = read_graphql(sources, graphql or {}, names)
    elif sources.documents is not None:
        raise DocumentError("", "`documents` names GraphQL operations, and this schema is not GraphQL.")
    else:
        # A renamed field is known by its location.
        document, issues = _read_openapi(sources, exact or bool(names.fields), names)
    if names.fields:
        document = rename_fields(document, names.fields)
    if types and (types.formats or types.models):
        from retinue.codegen.document.read.own_types import with_own_types

        document = with_own_types(document, types)
    if clients or any(one.call_settings is not NO_CALL_SETTINGS for one in document.operations):
        document = with_call_settings(document, clients or {}, issues)
    return document, issues


def _read_openapi(sources: Sources, exact: bool, names: Names) -> tuple[Document, list[Issue]]:
    tree = Tree(sources)
    read_pass = _ReadPass(tree, {}, frozenset(), exact, names)
    # A second pass is needed in two rare cases that only the first one reveals: references into the middle of
    # other schemas, whose targets must be defined once, and models that accept more than their schemas say.
    lenient = read_pass.catalog.lenient()
    if lenient or any("#" not in at or at.count("/") > 1 for at in read_pass.further_targets):
        read_pass = _ReadPass(tree, read_pass.further_targets, lenient, exact, names)
    return read_pass.finish(sources), [*tree.issues, *read_pass.issues]


class _ReadPass:
    """One pass over an OpenAPI document's components and operations."""

    def __init__(
        self, tree: Tree, named: dict[str, object], lenient: frozenset[str], exact: bool, names: Names
    ) -> None:
        self.issues: list[Issue] = []
        info = tree.api.get("info")
        self._info = info if isinstance(info, dict) else {}
        schemas = table(table(tree.api, "", "components"), "/components", "schemas")
        section = tree.locate(schemas, "/components/schemas")
        components = {child(section, name): (name, raw) for name, raw in schemas.items()}
        self._discriminators = Discriminators(tree, components)
        reader = SchemaReader(tree, self._discriminators, self.issues, named, lenient, exact=exact)
        self.catalog = catalog = ModelCatalog(reader, self.issues, ModelRenames(names.models))
        self._components = [
            catalog.add_schema(ModelEntry(at, name, [name, f"{name} {style_of(name)}"], 0), raw)
            for at, (name, raw) in components.items()
        ]
        self._operation_reader = OperationReader(tree, catalog, self.issues)
        self._operations = list(self._operation_reader.read_all(names))
        self.further_targets = catalog.add_targets()

    def finish(self, sources: Sources) -> Document:
        catalog = self.catalog
        catalog.add_subtypes(self._discriminators.closed_parents())
        views = catalog.merge()
        pruned = catalog.pruned
        for key in self._components:
            if pruned.get(key, key) != key:
                self._report_pruned(key, pruned[key])
        operations: list[Operation] = []
        for operation in self._operations:
            cause = next((pruned[key] for key in operation.models if key in pruned), None) if pruned else None
            if cause is not None:
                self._report_pruned(operation.at, cause)
                self._operation_reader.broken.append(operation.route)
            else:
                operations.append(operation)
        operations = views.apply(operations)
        catalog.renames.check(views.entries)
        models = arrange(views.entries, views.schemas, views.references)
        access = self._operation_reader.access
        return Document(
            models,
            tuple(models[key] for key in self._components if key in models),
            tuple(operations),
            tuple(catalog.entries[key].item for key in self._components if key in pruned),
            tuple(self._operation_reader.broken),
            text_of(self._info.get("title")),
            access.servers,
            tuple(access.schemes.values()),
            sources=sources,
            discriminants=self._discriminators.tags(),
            subtypes=self._discriminators.subtypes(),
            version=_version_of(self._info),
            number_formats=frozenset(catalog.reader.keywords.number_formats),
        )

    def _report_pruned(self, at: str, cause: str) -> None:
        message = f"Left out, because it needs {self.catalog.entries[cause].at or TOP}, which is broken."
        self.issues.append(Issue("error", at, message))


def _version_of(info: dict[str, object]) -> str:
    """Return the API's version. YAML reads `version: 1.0` as a number."""
    version = info.get("version")
    return str(version) if isinstance(version, float) else text_of(version)
