"""Shortens the document's descriptions for a model to read."""

import re

# Links and images keep their text. Emphasis, callouts and common HTML tags are removed.
_MARKUP = re.compile(
    r"\[([^\[\]]*)\]\([^()\s]*\)|\*\*|> \[![A-Z]+\]\s*>?"
    r"|</?(?:p|a|b|i|br|em|strong|code|ul|ol|li|div|span)\b[^<>]*>"
)
# Markup may take most of a text, so this many times the wanted length is read.
_READ_AHEAD = 4


def shorten(text: str, limit: int) -> str:
    """Return a text on one line, without markup, in at most `limit` characters.

    It is cut at the end of a sentence if possible, or else between words.
    """
    text = text[: limit * _READ_AHEAD]
    if "](" in text or "<" in text or "**" in text or "[!" in text:
        text = _MARKUP.sub(_replace_markup, text)
    if not text.isprintable() or "  " in text:
        text = " ".join(text.split())
        if not text.isprintable():
            text = "".join(filter(str.isprintable, text))
    if len(text) <= limit:
        return text.strip()
    end = max(text.rfind(". ", 0, limit), text.rfind("。", 0, limit))
    if end > limit // 5:
        return text[: end + 1].strip()
    end = text.rfind(" ", limit // 2, limit)
    return text[: end if end > 0 else limit - 1].strip() + "…"


def _replace_markup(match: re.Match[str]) -> str:
    """Return a link's text, a space for a tag that separates words, or an empty string."""
    if match[1]:
        return match[1]
    return " " if match[0].startswith(("</p", "<br", "<li")) else ""
