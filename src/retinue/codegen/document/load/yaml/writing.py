"""Writing YAML that means the same under versions 1.1 and 1.2.

Each library's writer leaves some text unquoted that the other version reads as a number or a boolean.
"""

import re
from collections.abc import Iterator

import msgspec

_UNPRINTABLE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(f"[{_UNPRINTABLE}]")
_BARE_START = re.compile(r"[^\W\d_]|[/$(]")
_NOT_BARE = re.compile(rf"[{_UNPRINTABLE}\t\n]|: | #|[:\s]\Z|\A(?i:y|n|yes|no|on|off|true|false|null|e\d+)\Z")
_NOT_A_BLOCK = re.compile(rf"[{_UNPRINTABLE}]|\A\s|[ \t](?:\n|\Z)|\n\n\Z")
_SIMPLE_KEY_BYTES = 1000  # YAML looks only about this far for a key's colon.


def write_yaml(document: object) -> str:
    return "".join(f"{line}\n" for line in _lines(document, "", ""))


def _lines(node: object, lead: str, indent: str) -> Iterator[str]:
    """Yield the node's lines. `lead` starts the first line, and `indent` the others."""
    inner = f"{indent}  "
    if node and isinstance(node, dict):
        for key, value in node.items():
            start = f"{lead}{_scalar(key)}:"
            if len(start.encode()) - len(lead) > _SIMPLE_KEY_BYTES:
                yield f"{lead}? {_scalar(key)}"
                start = f"{indent}:"
            if value and isinstance(value, dict | list):
                yield start
                yield from _lines(value, inner, inner)
            else:
                yield from _lines(value, f"{start} ", inner)
            lead = indent
    elif node and isinstance(node, list):
        for value in node:
            yield from _lines(value, f"{lead}- ", inner)
            lead = indent
    elif isinstance(node, str) and "\n" in node and not _NOT_A_BLOCK.search(node):
        yield lead + ("|" if node.endswith("\n") else "|-")
        yield from (indent + line if line else "" for line in node.removesuffix("\n").split("\n"))
    else:
        yield lead + _scalar(node)


def _scalar(value: object) -> str:
    if isinstance(value, str) and _BARE_START.match(value) and not _NOT_BARE.search(value):
        return value
    if isinstance(value, float):  # YAML 1.1 wants a point, and a sign in the exponent.
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(value).decode())
