"""From a document's files to its typed model. What is broken is pruned, with all that depends on it."""

from typing import Any

from retinue.codegen.document.graphql import is_graphql
from retinue.codegen.document.issues import TOP, Issue, child
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.arrangement import ModelEntry, arrange
from retinue.codegen.document.model.document import Document, Operation
from retinue.codegen.document.model.names import style_of
from retinue.codegen.document.read.catalog import ModelCatalog
from retinue.codegen.document.read.discriminators import tags_of
from retinue.codegen.document.read.keywords import table, text_of
from retinue.codegen.document.read.operations import OperationReader
from retinue.codegen.document.read.schemas import SchemaReader
from retinue.codegen.document.sources import Sources


def parse(
    sources: Sources, *, exact: bool = True, graphql: dict[str, dict[str, Any]] | None = None
) -> tuple[Document, list[Issue]]:
    """Raises `DocumentError` if nothing can be read. `exact` is for the locations of plain properties."""
    if is_graphql(sources):
        from retinue.codegen.document.graphql.reading import read_graphql

        return read_graphql(sources, graphql or {})
    tree = Tree(sources)
    reading = _Reading(tree, frozenset(), frozenset(), exact)
    # Two things are known only now, and few documents have either: references into the middle of other
    # schemas, whose targets must be defined once, and models that accept more than they say.
    lenient = reading.catalog.lenient()
    if lenient or any("#" not in at or at.count("/") > 1 for at in reading.further_targets):
        reading = _Reading(tree, frozenset(reading.further_targets), lenient, exact)
    return reading.finish(sources), [*tree.issues, *reading.issues]


class _Reading:
    def __init__(self, tree: Tree, named: frozenset[str], lenient: frozenset[str], exact: bool) -> None:
        self.issues: list[Issue] = []
        reader = SchemaReader(tree, self.issues, named, lenient, exact=exact)
        self.catalog = catalog = ModelCatalog(reader, self.issues)
        self._title = text_of(info.get("title")) if isinstance(info := tree.api.get("info"), dict) else ""
        schemas = table(table(tree.api, "", "components"), "/components", "schemas")
        at = tree.locate(schemas, "/components/schemas")
        self._components = [
            catalog.add_schema(ModelEntry(child(at, name), name, [name, f"{name} {style_of(name)}"], 0), raw)
            for name, raw in schemas.items()
        ]
        self._operation_reader = OperationReader(tree, catalog, self.issues)
        self._operations = list(self._operation_reader.read_all())
        self.further_targets = catalog.add_targets()
        components = dict(zip(self._components, schemas.items(), strict=True))
        self._tags = tags_of(tree, reader.discriminating, components) if reader.discriminating else {}

    def finish(self, sources: Sources) -> Document:
        catalog = self.catalog
        views, lost = catalog.merge(), catalog.lost
        for key in self._components:
            if lost.get(key, key) != key:
                self._report_pruned(key, lost[key])
        operations: list[Operation] = []
        for operation in self._operations:
            cause = next((lost[key] for key in operation.models if key in lost), None) if lost else None
            if cause is not None:
                self._report_pruned(operation.at, cause)
                self._operation_reader.broken.append(operation.route)
            else:
                operations.append(operation)
        operations = views.apply(operations)
        models, access = (
            arrange(views.entries, views.schemas, views.references),
            self._operation_reader.access,
        )
        return Document(
            models,
            tuple(models[key] for key in self._components if key in models),
            tuple(operations),
            tuple(catalog.entries[key].item for key in self._components if key in lost),
            tuple(self._operation_reader.broken),
            self._title,
            access.servers,
            tuple(access.schemes.values()),
            sources=sources,
            discriminants=self._tags,
        )

    def _report_pruned(self, at: str, cause: str) -> None:
        message = f"Left out, because it needs {self.catalog.entries[cause].at or TOP}, which is broken."
        self.issues.append(Issue("error", at, message))
