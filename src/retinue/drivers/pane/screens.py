"""A screen's rows with their styles, which alone tell a placeholder from a draft of the same words."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from retinue.core.team.adapter import InputBox
from retinue.core.team.panes import Screen

# This matches a style, or the start or end of a hyperlink.
_SEQUENCE = r"\x1b(?:\[([0-9;:]*)m|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\x0e\x0f]"


class Style(NamedTuple):
    is_faint: bool = False
    is_inverse: bool = False


class Row(NamedTuple):
    text: str
    styles: tuple[Style, ...]
    """The style of each character."""

    def after(self, count: int) -> "Row":
        return Row(self.text[count:], self.styles[count:])


_BLANK = Row("", ())


def rows_of(screen: Screen) -> list[Row]:
    """Parse the screen into styled rows. A style carries over from one row into the next."""
    rows, style = [], Style()
    for line in screen.lines:
        pieces = re.split(_SEQUENCE, line)
        styles: list[Style] = []
        for text, parameters in zip(pieces[::2], [*pieces[1::2], None], strict=True):
            styles += [style] * len(text)
            style = style if parameters is None else _restyled(style, parameters)
        rows.append(Row("".join(pieces[::2]), tuple(styles)))
    return rows


def around_cursor(screen: Screen, is_inside: Callable[[Row], bool]) -> tuple[Row, list[Row], Row] | None:
    """Return the run of rows around the cursor that are inside a box, with the rows above and below."""
    rows = [_BLANK, *rows_of(screen), _BLANK]
    if not screen.cursor:
        return None
    at = screen.cursor[1] + 1
    if not (0 < at < len(rows) - 1 and is_inside(rows[at])):
        return None
    top = next((index for index in range(at, 0, -1) if not is_inside(rows[index])), 0)
    end = next((index for index in range(at, len(rows)) if not is_inside(rows[index])), len(rows) - 1)
    return rows[top], rows[top + 1 : end], rows[end]


def between_rules(screen: Screen, rule: str, prompt: str, title: str = ".") -> list[Row] | None:
    """Return the rows after the prompt sign, in the box that has the cursor and so gets the keys.

    `rule`, `prompt` and `title` are regular expressions.
    """
    if not (found := around_cursor(screen, lambda row: not re.match(rule, row.text))):
        return None
    above, rows, below = found
    if not (re.search(title, above.text) and below.text):
        return None
    if not (start := re.match(prompt, rows[0].text)):
        return None
    return [row.after(start.end()) for row in rows]


def text_of(rows: Sequence[Row]) -> str:
    """Return the rows' text, or nothing if it is all faint, as a placeholder is.

    A placeholder's first character may be drawn as the cursor.
    """
    styles = [style for row in rows for c, style in zip(*row, strict=True) if not c.isspace()]
    rest = styles[1:] if styles and styles[0].is_inverse else styles
    is_placeholder = rest and all(style.is_faint for style in rest)
    return "" if is_placeholder else "\n".join(row.text.rstrip() for row in rows).strip()


def box_of(screen: Screen, text: str, *, folded: str, busy: str) -> InputBox | None:
    """Return the input box, or None if a leading slash has opened a menu.

    `folded` and `busy` are regular expressions.
    """
    if text.startswith("/"):
        return None
    is_busy = any(re.search(busy, row.text) for row in rows_of(screen))
    return InputBox(text, bool(re.fullmatch(folded, text)), is_busy)


def _restyled(style: Style, parameters: str) -> Style:
    """Apply an SGR sequence. A colour's numbers are read together, so that none is taken for a code."""
    for code in re.findall(r"[345]8;5;\d+|[345]8;2;\d+;\d+;\d+|[\d:]+", parameters or "0"):
        if code == "0":
            style = Style()
        elif code in ("2", "22"):
            style = style._replace(is_faint=code == "2")
        elif code in ("7", "27"):
            style = style._replace(is_inverse=code == "7")
    return style
