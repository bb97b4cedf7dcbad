"""A TanStack Table and a select for each query that lists."""

from typing import Any

from retinue.codegen.authoring import (
    Generator,
    GeneratorInfo,
    Notes,
    NotSupported,
    Operation,
    Snippet,
    indented,
    template,
)
from retinue.codegen.generators import tanstack_query
from retinue.codegen.generators.react_table.columns import Columns, ListLayout
from retinue.codegen.generators.react_ui import UiOptions, humanize, publish_ui, wrapped_literal
from retinue.codegen.lang.typescript import INDENT, OperationProjection, comment, file_stem

__all__ = ["GENERATOR", "Select", "Table"]

_RUNTIME = {
    f"tables/{name}": template(__file__, name)
    for name in ("table.tsx", "select.tsx", "list.tsx", "columns.ts", "table.css")
}


class _ListComponent(OperationProjection):
    generator = GeneratorInfo("react-table")

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"tables/operations/{file_stem(subject.tag)}.ts"

    def columns(self) -> tuple[Columns, dict[str, Any]]:
        """Return the columns, and the settings that say where a response has its rows."""
        if self.subject.webhook or not (listing := self.document.listing(self.subject)):
            raise NotSupported("It does not answer with a list.")
        columns = Columns(self.document, listing, self.enrichment or ListLayout())
        return columns, {"items": list(listing.items), "inner": columns.inner, "value": columns.value}

    def define(self, module: str, factory: str, settings: dict[str, Any]) -> Snippet:
        subject = self.subject
        lines = [f"options: {self.embed(tanstack_query.ListOptions, subject)},"]
        title = subject.summary.strip().rstrip(".") or humanize(subject.name.pascal)
        settings = {"title": title, "graphql": bool(subject.graphql)} | settings
        lines += [f"{name}: {wrapped_literal(value)}," for name, value in settings.items()]
        for path, source in _RUNTIME.items():
            self.publish(path, source)
        self.export("tables/columns.ts", "Column", "ColumnsOf", "RowOf")
        publish_ui(self, "tables", ("button", "label", "native-select", "table"))
        self.register(module, factory)
        body = indented("\n".join(lines), INDENT)
        doc = comment(Notes(subject.summary, deprecated=subject.deprecated))
        return f"{doc}export const {self.identifier(subject)} = /* @__PURE__ */ {factory}({{\n{body}\n}});"


class Table(_ListComponent):
    """An operation's table component. It brings the select, if the items have a value."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}Table"

    def render(self, subject: Operation) -> Snippet:
        columns, settings = self.columns()
        code = self.define("tables/table.tsx", "defineTable", settings | columns.of_table())
        if columns.value:
            self.require(Select, subject)
        return code


class Select(_ListComponent):
    """An operation's select component."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}Select"

    def render(self, subject: Operation) -> Snippet:
        columns, settings = self.columns()
        if not columns.value:
            raise NotSupported("Its items have no identifier or name. Set the enrichment `value`.")
        return self.define("tables/select.tsx", "defineSelect", settings | {"labels": columns.labels})


GENERATOR = Generator(
    info=Table.generator,
    language=Table.language,
    folders=("tables",),
    on_operation=lambda insert, operation, _: insert(Table, operation),
    peers=(tanstack_query.GENERATOR,),
    options=UiOptions,
    operation_enrichment=ListLayout,
)
