"""The document's prose, cut to what a model should read."""

import re

# Links and images keep their text. Emphasis, callouts and the usual HTML tags go.
_MARKUP = re.compile(
    r"\[([^\[\]]*)\]\([^()\s]*\)|\*\*|> \[![A-Z]+\]\s*>?"
    r"|</?(?:p|a|b|i|br|em|strong|code|ul|ol|li|div|span)\b[^<>]*>"
)
# Markup may take most of a text, so this many times the wanted length is read.
_READ_AHEAD = 4


def shortened(text: str, most: int) -> str:
    """One line of whole sentences, or else of whole words."""
    text = text[: most * _READ_AHEAD]
    if "](" in text or "<" in text or "**" in text or "[!" in text:
        text = _MARKUP.sub(lambda found: found[1] or " " * found[0].startswith(("</p", "<br", "<li")), text)
    if not text.isprintable() or "  " in text:
        text = " ".join(text.split())
        if not text.isprintable():
            text = "".join(filter(str.isprintable, text))
    if len(text) <= most:
        return text.strip()
    if (end := max(text.rfind(". ", 0, most), text.rfind("。", 0, most))) > most // 5:
        return text[: end + 1].strip()
    end = text.rfind(" ", most // 2, most)
    return text[: end if end > 0 else most - 1].strip() + "…"
