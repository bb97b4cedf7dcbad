"""Finding the GraphQL in TypeScript and JavaScript: tagged templates, calls, and marked templates."""

import re
from collections.abc import Iterator
from functools import cache

import tree_sitter_typescript
from msgspec import Struct
from tree_sitter import Language, Node, Parser

_RENAMED = re.compile(
    rb"""\b(?:gql|graphql)\s+as\s+([\w$]+) | \bimport\s+([\w$]+)\s+from\s*["']graphql-tag["']""", re.VERBOSE
)
# Each alternative ends before the opening quote. The syntax tree then says whether that is one.
_OPENING = rb"""
    (?<![\w$]) (?:%(tags)b) \s*+ (?:<[^`;]{0,400}?>\s*+)? (?=`)
  | (?<![\w$.]) (?:%(tags)b) \s*+ (?:<[^`;]{0,400}?>\s*+)? \( \s*+ (?=[`"'])
  | /\*\s*+(?i:graphql)\s*+\*/ \s*+ (?=[`"'])
  | (?=`\s*+\#graphql\b)"""
_SCRIPT = re.compile(rb"(<script\b(?:[^>\"]|\"[^\"]*+\")*+>)(.*?)</script>", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


class Template(Struct, frozen=True):
    """A piece of GraphQL, with the line and column in its file at which it starts."""

    text: str
    line: int = 1
    column: int = 1
    holes: tuple[int, ...] = ()
    """The offsets of the `${...}` in the text, which are blanked out."""
    is_readable: bool = True
    """Whether the code around it could be parsed. If not, the text is empty."""


def templates_in(name: str, text: str) -> Iterator[Template]:
    code = text.encode()
    if name.lower().endswith((".vue", ".svelte")):
        code = _scripts_only(code)
    tags = [b"gql", b"graphql", *(re.escape(b"".join(names)) for names in _RENAMED.findall(code))]
    openings = list(re.finditer(_OPENING % {b"tags": b"|".join(tags)}, code, re.VERBOSE))
    if not openings:
        return
    root = _parser(name.lower().endswith(("x", "js"))).parse(code).root_node
    for start, opening in {one.end(): one for one in openings}.items():
        quote = root.descendant_for_byte_range(start, start + 1)
        tag = root.descendant_for_byte_range(opening.start(), opening.start() + 1)
        assert quote and tag
        if tag.type == "comment" and tag.start_byte != opening.start():
            continue
        row, column = quote.start_point
        literal = quote.parent
        if literal and literal.type in ("template_string", "string") and literal.start_byte == start:
            yield _template(code, literal)
        elif literal and literal.is_error and tag.type == "identifier":
            yield Template("", row + 1, column + 1, is_readable=False)


@cache
def _parser(has_jsx: bool) -> Parser:
    grammars = tree_sitter_typescript
    return Parser(Language(grammars.language_tsx() if has_jsx else grammars.language_typescript()))


def _scripts_only(code: bytes) -> bytes:
    """Blank out the markup of a single-file component."""
    kept = bytearray(re.sub(rb"[^\n]", b" ", code))
    for script in _SCRIPT.finditer(code):
        kept[script.start(2) : script.end(2)] = script[2]
    return bytes(kept)


def _template(code: bytes, literal: Node) -> Template:
    text, holes, position = "", [], literal.start_byte + 1
    for part in literal.children:
        if part.type == "template_substitution":
            text += _cooked(code[position : part.start_byte])
            holes.append(len(text))
            text += re.sub(r"[^\n]", " ", code[part.start_byte : part.end_byte].decode())
            position = part.end_byte
    text += _cooked(code[position : literal.end_byte - 1])
    row, column = literal.start_point
    before = code[literal.start_byte - column : literal.start_byte].decode()
    return Template(text, row + 1, len(before) + 2, tuple(holes))


def _cooked(raw: bytes) -> str:
    """Return a literal's text with JavaScript's escapes resolved."""

    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2] or escape[3]
        return chr(int(digits, 16)) if digits else _ESCAPED.get(escape[4], escape[4])

    text = _ESCAPE.sub(character, raw.decode(errors="replace"))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
