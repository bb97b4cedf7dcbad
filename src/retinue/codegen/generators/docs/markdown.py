"""Markdown in which a document's text cannot change the page around it."""

import html
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

_MARKUP = re.compile(r"[\\`*\[\]<>&~#${}]|(?<![^\W_])_|_(?![^\W_])|!$")
_BLOCK_START = re.compile(r"^(\d*)((?<!\d)[-+=]|(?<=\d)[.)](?= |$))")
_INLINE = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|`(?P<code>[^`]+)`|<code>(?P<element>[^<`]+)</code>"
    r"|!?\[(?P<label>[^\[\]]+)\]\((?P<url>[^\s()<>]+)\)"
    r"|\*\*(?P<strong>[^*]+)\*\*"
    r"|(?P<gap></?(?:p|ul|ol|li)>|<br ?/?>)|</?(?:em|strong)>|<a href=[^<>]*>|</a>"
)
_ITEM = re.compile(r"(?:[-*+]|(\d{1,9})\.) +")
_HEADING = re.compile(r"#{1,6} +")
_FENCE = re.compile(r"(`{3,}|~{3,}) *([\w+-]*)[^`]*")
_BACKTICKS = re.compile("`+")


def text(words: str) -> str:
    """Return text as one line that shows it as it is."""
    return _as_paragraph(_escaped(_one_line(words)))


def code(words: str) -> str:
    words = _visible(words)
    fence = _fence(words, 1)
    padding = " " if "`" in words or not words or words != words.strip() else ""
    return f"{fence}{padding}{words}{padding}{fence}"


def block(language: str, source: str) -> str:
    fence = _fence(source, 3)
    return "\n".join(
        [fence + language, *(_visible(line.expandtabs(4)) for line in source.split("\n")), fence]
    )


def link(label: str, target: str) -> str:
    """Return a link to another page. `label` is Markdown."""
    return f"[{label}]({quote(target, safe='/#')})"


def line(description: str) -> str:
    """Return a description as one line, with only its code, its bold text and its links to the web."""
    return _as_paragraph(_inline(_one_line(description)).strip())


def prose(description: str) -> str:
    """Return a description with what `line` keeps, and with its paragraphs, lists and blocks of code."""
    lines, rest = [], iter(description.splitlines())
    for raw in rest:
        words = raw.strip()
        if opening := _FENCE.fullmatch(words):
            inside = []
            for one in rest:
                if one.strip().startswith(opening[1]):
                    break
                inside.append(one.removeprefix(raw[: raw.index(words)]))
            lines += ["", block(opening[2], "\n".join(inside)), ""]
        elif item := _ITEM.match(words):
            lines.append(f"{f'{item[1]}.' if item[1] else '-'} {line(words[item.end() :])}")
        elif heading := _HEADING.match(words):
            lines += ["", line(f"**{words[heading.end() :]}**"), ""]
        else:
            lines.append(line(words))
    return "\n".join(lines).strip()


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table without the columns that are empty, or nothing if there are no rows."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in zip(*columns, strict=True)]
    if not lines:
        return ""
    return "\n".join([f"| {lines[0]} |", f"|{'---|' * len(columns)}", *(f"| {one} |" for one in lines[1:])])


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _inline(words: str, *, has_links: bool = True) -> str:
    pieces, plain, start = [], "", 0
    for found in _INLINE.finditer(words):
        plain += html.unescape(words[start : found.start()]) + (
            " " if found["gap"] else found["escaped"] or ""
        )
        start = found.end()
        if markup := _markup(found, has_links):
            pieces += [_escaped(plain), markup]
            plain = ""
    return "".join([*pieces, _escaped(plain + html.unescape(words[start:]))])


def _markup(found: re.Match[str], has_links: bool) -> str:
    if source := found["code"] or found["element"]:
        return code(source if found["code"] else html.unescape(source).replace("`", "'"))
    if found["strong"]:
        return f"**{_inline(found['strong'], has_links=has_links)}**"
    if not found["label"]:
        return ""
    label = _inline(found["label"], has_links=False)
    # Any other address is relative to the vendor's site, or is no page.
    is_web = has_links and found["url"].startswith(("https://", "http://"))
    return f"[{label}]({quote(found['url'], safe='/:?#@&=+,;%')})" if is_web else label


def _escaped(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _visible(words))


def _as_paragraph(markup: str) -> str:
    return _BLOCK_START.sub(r"\1\\\2", markup)


def _one_line(words: str) -> str:
    return " ".join(_visible(words).split())


def _visible(words: str) -> str:
    if words.isprintable():
        return words
    # Persian and emoji need the joiners.
    return "".join(one if one.isprintable() or one in "\u200c\u200d" else " " for one in words)


def _fence(source: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(source))])
