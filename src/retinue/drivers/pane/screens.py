"""A screen's rows with their styles, which alone tell a placeholder from a draft of the same words."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from retinue.core.panes import Screen

# A style, or a hyperlink's start or end
_SEQUENCE = r"\x1b(?:\[([0-9;:]*)m|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\x0e\x0f]"


class Style(NamedTuple):
    is_faint: bool = False
    is_inverse: bool = False
    colour: str = ""
    """The parameters that set it. Empty for the terminal's own."""


class Row(NamedTuple):
    text: str
    styles: tuple[Style, ...]
    """One for each character."""

    def after(self, count: int) -> "Row":
        return Row(self.text[count:], self.styles[count:])


_BLANK = Row("", ())


def rows_of(screen: Screen) -> list[Row]:
    """A style lasts from one row into the next."""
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
    """The unbroken rows of a box that the cursor is in, with the row above them and the row below."""
    rows = [_BLANK, *rows_of(screen), _BLANK]
    if not (screen.cursor and 0 < (at := screen.cursor[1] + 1) < len(rows) - 1 and is_inside(rows[at])):
        return None
    top = next((index for index in range(at, 0, -1) if not is_inside(rows[index])), 0)
    end = next((index for index in range(at, len(rows)) if not is_inside(rows[index])), len(rows) - 1)
    return rows[top], rows[top + 1 : end], rows[end]


def typed_in(rows: Sequence[Row], is_hint: Callable[[Style], bool]) -> str:
    """Nothing if it is a placeholder, whose first character may be drawn as the cursor."""
    styles = [style for row in rows for c, style in zip(*row, strict=True) if not c.isspace()]
    rest = styles[1:] if styles and styles[0].is_inverse else styles
    return "" if rest and all(map(is_hint, rest)) else "\n".join(row.text.rstrip() for row in rows).strip()


def _restyled(style: Style, parameters: str) -> Style:
    for code in re.findall(r"[345]8;5;\d+|[345]8;2;\d+;\d+;\d+|[\d:]+", parameters or "0"):
        if code == "0":
            style = Style()
        elif code in ("2", "22"):
            style = style._replace(is_faint=code == "2")
        elif code in ("7", "27"):
            style = style._replace(is_inverse=code == "7")
        elif re.fullmatch(r"[39]\d|38[;:].*", code):
            style = style._replace(colour="" if code == "39" else code)
    return style
