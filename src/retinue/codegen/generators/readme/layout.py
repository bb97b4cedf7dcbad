"""The code blocks and the text that the clients' READMEs have in common."""

from collections.abc import Callable
from typing import Any

from retinue.codegen.authoring import Api, Document, Name, Snippet, listed

UPLOADED_FILE = "example.txt"


def fenced(language: str, *lines: Snippet) -> str:
    """Return a block of code. A document's text occurs only in literals, so no line can end the block."""
    return "\n".join([f"```{language}", *lines, "```"])


def value_code(value: Any, key: Callable[[str], str], indent: str, padding: str = "") -> Snippet:
    """Return a value whose scalars are code as a literal. `padding` goes inside braces on one line."""
    if isinstance(value, list):
        return listed("[", [value_code(one, key, indent, padding) for one in value], "]", indent)
    if not isinstance(value, dict):
        return str(value)
    members = [f"{key(name)}: {value_code(one, key, indent, padding)}" for name, one in value.items()]
    code = listed("{", members, "}", indent)
    return f"{{{padding}{code[1:-1]}{padding}}}" if members and "\n" not in code else code


def environment_variable(name: Name, suffix: str = "") -> str:
    """Return the variable from which an example reads a secret."""
    return "_".join(filter(None, [name.slug, suffix])).upper()


def example_address(document: Document) -> str:
    """Return an address to give the client, or an empty string if the document has one."""
    url = document.servers[0].default_url if document.servers else ""
    if url.lower().startswith(("http://", "https://")):
        return ""
    return f"https://api.example.com/{url.lstrip('./')}".rstrip("/")


def retries_text(document: Document, api: Api) -> str:
    """Return the paragraph on what a client retries."""
    text = (
        "A call that is safe to repeat is retried twice after a connection error, a timeout, 408, 429,\n"
        "500, 502, 503 or 504, with growing pauses or as `Retry-After` says. Any other is retried after 429."
    )
    if any(document.call(one).idempotency_header for one in api.operations if not one.webhook):
        text += "\nA call that takes an idempotency key gets one by itself, which makes it safe to repeat."
    return text
