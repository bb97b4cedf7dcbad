"""Reading the headers of responses."""

from contextlib import suppress

from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.items import Header
from retinue.codegen.document.model.schemas import Anything, Array, Boolean, Enum, Number, Schema, String
from retinue.codegen.document.read.keywords import Raw
from retinue.codegen.document.read.schemas import SchemaReader

_OF_SCALARS = (
    *("type", "format", "enum", "const", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)


class HeaderReader:
    """Reads headers leniently. Only a reference that leads nowhere gives an issue."""

    def __init__(self, tree: Tree, reader: SchemaReader, issues: list[Issue]) -> None:
        self._tree, self._reader, self._issues = tree, reader, issues
        self._schemas: dict[str, Schema] = {}

    def headers_of(self, response: Raw, at: str) -> tuple[Header, ...]:
        written = response.get("headers")
        if not isinstance(written, dict):
            return ()
        return tuple(
            self._header(str(name), *self._follow(node, child(f"{at}/headers", str(name))))
            for name, node in written.items()
            if str(name).lower() != "content-type"  # OpenAPI says to ignore it
        )

    def _header(self, name: str, raw: Raw, at: str) -> Header:
        if at not in self._schemas:
            holder, place = raw, at
            if isinstance(content := raw.get("content"), dict):
                for media_type, media in content.items():
                    holder, place = self._follow(media, child(f"{at}/content", media_type))
            self._schemas[at] = self._schema(*self._follow(holder.get("schema"), f"{place}/schema"))
        return Header(at, name, raw.get("required") is True, self._schemas[at])

    def _schema(self, raw: Raw, at: str) -> Schema:
        if raw.get("type") == "array":
            return Array(at, False, None, self._scalar(*self._follow(raw.get("items"), f"{at}/items")))
        return self._scalar(raw, at)

    def _scalar(self, raw: Raw, at: str) -> Schema:
        known_issues = len(self._issues)
        schema: Schema = Anything(at)
        with suppress(DocumentError):
            schema = self._reader.read({key: raw[key] for key in _OF_SCALARS if key in raw}, at)
        del self._issues[known_issues:]
        return schema if isinstance(schema, String | Number | Boolean | Enum) else Anything(at)

    def _follow(self, node: object, at: str) -> tuple[Raw, str]:
        if isinstance(node, dict) and "$ref" in node:
            try:
                node, at = self._tree.follow(node, at)
            except DocumentError as error:
                message = f"A response header is read as any text. {error.issue.message}"
                self._issues.append(Issue("warning", error.issue.location, message))
        return node if isinstance(node, dict) else {}, self._tree.locate(node, at)
