"""Parses a Vue or Svelte component: its scripts as TypeScript, and its markup for the names in it."""

import re

from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.typescript import read_typescript

_PART = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<style\b.*?(?:</style>|\Z)"""
    rb"""|(?P<tag><script\b(?:"[^"]*"|'[^']*'|[^>"'<])*>)(?P<script>.*?)(?:</script>|\Z)""",
    re.DOTALL,
)
_STRING = re.compile(r"""(?:(?<![\w:@-])([\w-]+)=)?(["'])([\w.\[\]-]+)\2""")
_MEMBER = re.compile(r"(?<=[\w)\]?!])\.(\w+)")


def read_component(content: bytes) -> s.ParsedFile:
    """Each part keeps its lines, since the other parts are replaced by their line ends."""
    scripts, markup, end = [], [], 0
    for part in _PART.finditer(content):
        before = content[end : part.start()]
        scripts.append(_line_ends(before))
        scripts += [_line_ends(part["tag"]), part["script"], b";"] if part["tag"] else [_line_ends(part[0])]
        markup += [before, _line_ends(part[0])]
        end = part.end()
    program = read_typescript(b"".join(scripts), jsx=False)
    lines = b"".join([*markup, content[end:]]).decode(errors="replace").split("\n")
    names = (node for number, text in enumerate(lines, 1) for node in _names(text, number))
    return s.ParsedFile(s.Block((program.body, *names)), is_whole=program.is_whole)


def _line_ends(text: bytes) -> bytes:
    return b"\n" * text.count(b"\n")


def _names(text: str, line: int) -> list[s.Node]:
    found: list[s.Node] = [s.MemberExpr(s.NOTHING, name, line) for name in _MEMBER.findall(text)]
    for attribute, _, value in _STRING.findall(text):
        found.append(s.Record((s.RecordEntry(attribute, s.StringExpr(value, line), line),), (), line))
    return found
