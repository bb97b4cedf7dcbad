"""A generated file beside the parts of its schema that it came from.

The schema's lines are numbered through all its files, and each piece of code names its first and last.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
from markupsafe import Markup, escape
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from retinue.codegen.document.graphql import is_graphql, is_introspection
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts, Span
from retinue.hosts.http import limits
from retinue.services.codegen.registry.documents import text_of
from retinue.services.codegen.schema_lines import Extent, data_extents, graphql_extents
from retinue.system.terminal import visible

_KINDS = {
    Token.Comment: "comment",
    Token.Literal.String.Doc: "comment",
    Token.Keyword: "keyword",
    Token.Name.Tag: "key",
    Token.Name.Class: "key",
    Token.Name.Function: "key",
    Token.Literal.String: "string",
    Token.Literal.Number: "number",
}


class SourceLine(NamedTuple):
    place: int
    """The line's position among all the lines of the schema's files."""
    number: int
    html: Markup


class SourceExcerpt(NamedTuple):
    file: str
    lines: list[SourceLine]


class View(NamedTuple):
    path: str
    code: Markup
    line_count: int
    excerpts: list[SourceExcerpt]
    is_cut: bool


def side_by_side(artifacts: Artifacts, sources: Sources, path: str) -> View:
    lines = artifacts.files[path].split(b"\n")
    content = b"\n".join(lines[: limits.SHOWN_LINES]).removesuffix(b"\n")
    spans = [span for span in artifacts.spans[path] if span.start < min(span.end, len(content))]
    extents, excerpts, is_cut = _schema(sources, {span.source for span in spans})
    code = Markup("").join(_code(path, content, spans, extents))
    return View(path, code, content.count(b"\n") + 1, excerpts, is_cut or len(lines) > limits.SHOWN_LINES)


def _schema(sources: Sources, locations: set[str]) -> tuple[dict[str, Extent], list[SourceExcerpt], bool]:
    """Return each location's lines, the excerpts to show, and whether they were cut."""
    by_file = defaultdict[str, dict[str, str]](dict)
    for location in filter(None, locations):
        name, _, pointer = ("", "", location) if location.startswith("/") else location.partition("#")
        by_file[name or sources.root][location] = pointer
    is_sdl = is_graphql(sources) and not is_introspection(sources.files[sources.root])
    extents: dict[str, Extent] = {}
    excerpts: list[SourceExcerpt] = []
    offset, room = 0, limits.SHOWN_LINES
    files = sources.files | sources.overlays
    for name in sorted(by_file.keys() & files.keys()):
        text = _with_lines(text_of(files[name]))
        found = (graphql_extents if is_sdl else data_extents)(text, by_file[name].values())
        for location, pointer in by_file[name].items():
            if pointer in found:
                extents[location] = found[pointer][0] + offset, found[pointer][1] + offset
        lines = text.removesuffix("\n").split("\n")
        kind = "graphql" if is_sdl else "json" if text.lstrip().startswith("{") else "yaml"
        ranges = [(1, len(lines))] if len(lines) <= room else _joined(sorted(found.values()))
        for first, last in ranges:
            shown = lines[first - 1 : last][: max(0, room)]
            room -= last - first + 1
            if not shown:
                continue
            coloured = _coloured(f"schema.{kind}", "\n".join(shown)).split("\n")
            numbered = [
                SourceLine(offset + number, number, html) for number, html in enumerate(coloured, first)
            ]
            excerpts.append(SourceExcerpt(name, numbered))
        offset += len(lines) + 1
    return extents, excerpts, room < 0


def _with_lines(text: str) -> str:
    """Normalize line endings, and indent JSON that came as one line, which has none to point at."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        return text if "\n" in text.strip() else msgspec.json.format(text)
    except (msgspec.DecodeError, RecursionError):
        return text


def _joined(extents: Sequence[Extent]) -> list[Extent]:
    joined: list[Extent] = []
    for first, last in extents:
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined


def _code(path: str, content: bytes, spans: Sequence[Span], extents: dict[str, Extent]) -> Iterator[Markup]:
    """Yield the code as HTML. Spans nest, so each is an element, and colours are split at their edges."""
    text = content.decode(errors="replace")
    kinds = [kind for piece, kind in _tokens(path, text) for _ in piece.encode()]
    edges = defaultdict[int, list[Markup]](list)
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        first, last = extents.get(span.source, (0, 0))
        opening = Markup('<span data-pointer="{}" data-first="{}" data-last="{}">')
        edges[span.start].append(opening.format(span.source, first, last))
        edges[min(span.end, len(content))].insert(0, Markup("</span>"))
    colour_changes = (at for at in range(1, min(len(kinds), len(content))) if kinds[at] != kinds[at - 1])
    cuts = sorted({0, len(content), *edges, *colour_changes})
    for start, end in zip(cuts, [*cuts[1:], len(content)], strict=True):
        yield from edges[start]
        if start < end:
            yield _painted(content[start:end].decode(errors="replace"), "".join(kinds[start : start + 1]))


def _coloured(name: str, text: str) -> Markup:
    """Return the text as highlighted HTML in which no element spans two lines."""
    lines = (
        Markup("\n").join(_painted(line, kind) for line in piece.split("\n"))
        for piece, kind in _tokens(name, text)
    )
    return Markup("").join(lines)


def _tokens(name: str, text: str) -> Iterator[tuple[str, str]]:
    try:
        lexer = get_lexer_for_filename(name)
    except ClassNotFound:
        lexer = TextLexer()
    if any(len(line) > limits.SHOWN_CHARACTERS for line in text.split("\n")):
        lexer = TextLexer()  # A lexer's time can grow with the square of a line's length.
    left = len(text)
    for _, token, piece in lexer.get_tokens_unprocessed(text + "\n"):
        yield (
            piece[: max(0, left)],
            next((_KINDS[each] for each in reversed(token.split()) if each in _KINDS), ""),
        )
        left -= len(piece)


def _painted(text: str, kind: str) -> Markup:
    shown = escape(visible(text))
    return Markup('<i class="{}">{}</i>').format(kind, shown) if kind and text else shown
