"""Writing values and code into Markdown."""

from collections.abc import Callable
from typing import Any

from retinue.codegen.authoring import Name, Snippet, listed


def fenced(language: str, *lines: Snippet) -> str:
    """Return a block of code. A document's text occurs only in literals, so no line can end the block."""
    return "\n".join([f"```{language}", *lines, "```"])


def value_code(value: Any, key: Callable[[str], str], scalar: Callable[[Any], str], indent: str) -> Snippet:
    """Return a value as a literal, with a line for each member if it is long."""
    if isinstance(value, list):
        return listed("[", [value_code(one, key, scalar, indent) for one in value], "]", indent)
    if isinstance(value, dict):
        members = [f"{key(name)}: {value_code(one, key, scalar, indent)}" for name, one in value.items()]
        return listed("{", members, "}", indent)
    return scalar(value)


def environment_variable(name: Name, suffix: str = "") -> str:
    """Return the variable from which an example reads a secret."""
    return "_".join(filter(None, [name.slug, suffix])).upper()
