"""Checking that a person's text can be stored exactly."""

import re

from retinue.core.errors import UsageError
from retinue.core.limits import PROMPT_BYTES
from retinue.services.context.app import AppContext


def checked_text(app: AppContext, text: str, noun: str = "prompt") -> str:
    """Check that a text can be stored, and return it with the configured secrets hidden."""
    return app.secrets.hide(storable_text(text, noun))


def checked_message(app: AppContext, text: str | None) -> str | None:
    """Check the message that a person may add to a decision. Return None if it is blank."""
    return checked_text(app, text, "message") if text and text.strip() else None


def storable_text(text: str, noun: str) -> str:
    """Return the text, or raise `UsageError` if it is blank, too large or not UTF-8 text."""
    code = f"bad_{noun}"
    if not text.strip():
        hint = "Say what the agent should do." if noun == "prompt" else "Give some text."
        raise UsageError(code, f"The {noun} is empty.", hint)
    if len(text.encode(errors="replace")) > PROMPT_BYTES:
        message = f"The {noun} is larger than {PROMPT_BYTES:,} bytes."
        raise UsageError(code, message, "Put it in a file, and ask the agent to read that.")
    if "\0" in text or (not text.isascii() and re.search("[\ud800-\udfff]", text)):
        raise UsageError(code, f"The {noun} is not UTF-8 text.", "Convert it, or name its file instead.")
    return text
