"""Literals, keys and comments."""

from functools import cache
from typing import Any

from msgspec import UNSET

from retinue.codegen.document.model.schemas import Notes
from retinue.codegen.lang.text import prose, quoted

INDENT = "  "


def literal(value: Any) -> str:
    """Return a JSON value as a TypeScript literal."""
    match value:
        case str():
            return quoted(value)
        case bool():
            return "true" if value else "false"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            members = ", ".join(f"{key(name)}: {literal(member)}" for name, member in value.items())
            return f"{{ {members} }}" if members else "{}"
    return "null" if value is None else repr(value)


@cache
def key(name: str) -> str:
    """Return a name as the key of an object, quoted if necessary."""
    if name == "__proto__":  # written plainly, it would set the prototype
        return '["__proto__"]'
    return name if name.isascii() and name.replace("$", "_").isidentifier() else quoted(name)


def comment(notes: Notes) -> str:
    """Return a JSDoc comment with its final newline, or an empty string if there is nothing to say."""
    if notes.default is UNSET and not notes.deprecated:
        return _description_comment(notes.description)
    return _comment(prose(notes), notes.deprecated)


@cache
def _description_comment(description: str) -> str:
    return _comment(prose(Notes(description)), False)


def _comment(lines: tuple[str, ...], deprecated: bool) -> str:
    if deprecated:
        lines += ("@deprecated",)
    if not lines:
        return ""
    # The text must not close the comment or act as a compiler directive.
    text = "\n".join(lines).replace("*/", "*\\/").replace("@ts-", "\\@ts-")
    if len(lines) == 1:
        return f"/** {text} */\n"
    return "/**\n" + "".join([f" * {line}\n" if line else " *\n" for line in text.split("\n")]) + " */\n"
