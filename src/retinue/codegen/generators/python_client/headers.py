"""The class that reads the headers of an operation's responses."""

from retinue.codegen.authoring import (
    Array,
    Boolean,
    Enum,
    Header,
    Number,
    Operation,
    Projection,
    Schema,
    Snippet,
    String,
    quoted,
)
from retinue.codegen.generators.python_client.constants import INFO, optional
from retinue.codegen.generators.python_http.signatures import argument_names, definition
from retinue.codegen.lang.python import LANGUAGE, docstring


def headers_of(operation: Operation) -> list[Header]:
    """Return the headers of all of an operation's responses, each name once."""
    found: dict[str, Header] = {}
    for response in operation.responses:
        for header in response.headers:
            if header.name.isascii():
                found.setdefault(header.name.lower(), header)
    return list(found.values())


class ResponseHeaders(Projection[Operation]):
    """A typed view of the headers. It is in a module of its own, which a call does not import."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return f"{subject.name.pascal}ResponseHeaders"

    @staticmethod
    def export_path(subject: Operation) -> str:
        return f"client/{subject.tag.snake}_headers.py"

    def render(self, subject: Operation) -> Snippet:
        optional(self, "_headers", "*")
        headers, lines = headers_of(subject), []
        names = argument_names([("header", header.name) for header in headers], ())
        for name, header in zip(names, headers, strict=True):
            lines.append(f"{name} = _headers.Header({quoted(header.name)}, {_parser(header.schema)})")
            lines.append(docstring(header.schema.notes))
        summary = f"The headers of a response to `{subject.route}`."
        head = f"class {self.identifier(subject)}(_headers.View)"
        return definition(head, summary, ["\n".join(filter(None, lines))])


def _parser(schema: Schema) -> Snippet:
    match schema:
        case Array():
            return f"_headers.each({_parser(schema.items)})"
        case Number():
            return "_headers.integer" if schema.integer else "_headers.number"
        case Enum() if {*map(type, schema.values)} == {int}:
            return "_headers.integer"
        case Boolean():
            return "_headers.boolean"
        case String(format="date-time"):
            return "_headers.moment"
    return "_headers.text"
