"""Finding the references in a file, and the files that they name."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from retinue.codegen.charsets import likely_encodings
from retinue.codegen.document.issues import DocumentError, child
from retinue.codegen.document.load.decoding import decode
from retinue.codegen.document.load.text import UnreadableTextError, as_text
from retinue.codegen.document.sources import is_url

DATA_KEYWORDS = frozenset({"example", "default", "const", "enum", "value", "dataValue", "x-example"})
"""Keywords whose values are the user's data, in which `$ref` means nothing."""

NAME_MAPS = frozenset(
    {
        *("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"),
        *("schemas", "responses", "parameters", "requestBodies", "headers", "securitySchemes", "links"),
        *("callbacks", "pathItems", "paths", "webhooks", "content", "encoding", "examples", "mediaTypes"),
        "additionalOperations",
    }
)
"""Keywords whose values map names to objects, so that `default` or `example` is no keyword there."""

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")
_OUTSIDE_REFERENCE = re.compile(rb"""\$ref["']?\s*+:\s*+(?:[>|][-+]?\s++)?+["']?+[^#{]""")
# A discriminator's mapping, in braces or as indented lines
_MAPPING = re.compile(
    rb"""mapping["']?[ \t]*+:
    (?: \s*+\{[^}]*+ | [ \t]*+(?:[&\#].*+)?+ (?:\s*?\n([ \t]++).*+(?:\n\1.*+|\n\r?$)*+)? )""",
    re.MULTILINE | re.VERBOSE,
)
_FILE_IN_MAPPING = re.compile(
    rb""":\s++["']?+[^#\s"']*?(?:/|\.ya?ml|\.json)|":"[^#"]*?(?:/|\.ya?ml|\.json)"""
)


def referenced_files(name: str, content: bytes) -> list[str]:
    """Return the other files that this one refers to, by the names under which `Tree` looks for them."""
    try:
        is_utf8 = likely_encodings(content) == ["utf-8"]
        if not _may_refer_outside(content if is_utf8 else as_text(content).encode()):
            return []
        root = decode(content, "", [])
    except (DocumentError, UnreadableTextError):
        return []  # The error is reported when the file is parsed.
    declared, wanted, own = set(), [], self_address(name, root)
    for node, _, base in objects(root, "", name):
        declared.add(base)
        addresses = (reference.partition("#")[0] for reference in _references_of(node))
        wanted += [(join(own, address), join(base, address)) for address in addresses if address]
    files = (file for file, identifier in wanted if file not in (name, own) and identifier not in declared)
    return [file for file in dict.fromkeys(files) if is_url(file) or not _SCHEME.match(file)]


def self_address(name: str, root: object) -> str:
    """Return the address that a file's references are relative to: its `$self`, or else its name."""
    declared = root.get("$self") if isinstance(root, dict) and "openapi" in root else None
    return join(name, declared.partition("#")[0]) if isinstance(declared, str) else name


def declared_address(name: str, content: bytes) -> str:
    """Return a file's `self_address`, decoding it only if it may have a `$self`."""
    if mentions(content, "$self"):
        with suppress(DocumentError):
            return self_address(name, decode(content, "", []))
    return name


def local_names(name: str, own: str, address: str) -> list[str]:
    """Return where the file at `address` may lie, given that the local file `name` is at `own`."""
    from urllib.parse import unquote, urlsplit

    try:
        here, there = urlsplit(own), urlsplit(address)
    except ValueError:
        return []
    if is_url(name) or own == name or here[:2] != there[:2]:
        return []
    relative = posixpath.relpath(f"/{there.path.lstrip('/')}", posixpath.dirname(f"/{here.path.lstrip('/')}"))
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(relative)))
    return [path + extension for extension in ("", ".yaml", ".yml", ".json")]


def mentions(content: bytes, *texts: str) -> bool:
    """Return whether a file may hold one of these texts."""
    is_wide = b"\0" in content[:64]  # UTF-16 or UTF-32, in which the search would miss
    return is_wide or any(text.encode() in content for text in texts)


def join(base: str, address: str) -> str:
    """Return the name of the file that `address`, a reference without its fragment, means in `base`."""
    if not address:
        return base
    from urllib.parse import unquote, urljoin

    address = address.strip().replace("\\", "/")
    if scheme := _SCHEME.match(address):
        address = scheme[0].lower() + address[scheme.end() :]
    if is_url(base):
        try:
            joined = urljoin(base, address)
        except ValueError:
            joined = address
        # Nothing that a fetched file says may pass for a local path.
        return joined if _SCHEME.match(joined) else f"invalid:{joined}"
    if scheme and not address.startswith("file:"):
        return address
    path = re.sub(r"^file:(//(localhost)?(?=/))?", "", address)
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(path)))


def percent_decoded(fragment: str) -> str:
    if "%" not in fragment:
        return fragment
    from urllib.parse import unquote

    return unquote(fragment)


def keys_of(pointer: str) -> list[str]:
    """Split a JSON pointer into its unescaped keys."""
    return [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]


def is_reference(mapped: str) -> bool:
    """Return whether a value in a discriminator's mapping is a reference, rather than a schema's name."""
    return "#" in mapped or "/" in mapped or mapped.endswith((".json", ".yaml", ".yml"))


def rebased(base: str, node: object) -> str:
    """Return the base address for references inside `node`, which its `$id` may change."""
    identifier = node.get("$id") if isinstance(node, dict) else None
    return join(base, identifier.partition("#")[0]) if isinstance(identifier, str) else base


def holds_data(key: str, value: object) -> bool:
    """Return whether the value under `key` is example data, rather than part of the API's description."""
    if key == "examples":  # A schema lists data here, and Swagger 2 keeps it by media type.
        return not isinstance(value, dict) or any("/" in name for name in value)
    return key in DATA_KEYWORDS


def objects(root: object, location: str, base: str) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Yield each object of a file that is not example data, in order, with its location and base address."""
    # In a file that only collects named parts, one of them may be called `default`.
    loose = isinstance(root, dict) and root.keys().isdisjoint(("type", "properties", "allOf", "schema"))
    pending: list[tuple[object, str, str, bool]] = [(root, location, self_address(base, root), False)]
    while pending:
        node, at, base, keys_are_names = pending.pop()
        if isinstance(node, dict):
            base = rebased(base, node)
            yield node, at, base
            pending += [
                (value, child(at, key), base, not keys_are_names and key in NAME_MAPS)
                for key, value in reversed(node.items())
                if isinstance(value, dict | list)
                and (keys_are_names or (loose and node is root) or not holds_data(key, value))
            ]
        elif isinstance(node, list):
            pending += [(node[index], f"{at}/{index}", base, False) for index in reversed(range(len(node)))]


def _references_of(node: dict[str, Any]) -> Iterator[str]:
    if isinstance(reference := node.get("$ref"), str):
        yield reference
    discriminator = node.get("discriminator")
    if isinstance(discriminator, dict):
        mapping = discriminator.get("mapping")
        values = [
            *(mapping.values() if isinstance(mapping, dict) else ()),
            discriminator.get("defaultMapping"),
        ]
        yield from (mapped for mapped in values if isinstance(mapped, str) and is_reference(mapped))


def _may_refer_outside(content: bytes) -> bool:
    """Return whether a quick search of the bytes finds what may be a reference to another file."""
    if _OUTSIDE_REFERENCE.search(content) or b"defaultMapping" in content:
        return True
    start = content.find(b"mapping")
    while start >= 0:
        mapping = _MAPPING.match(content, start)
        if mapping and _FILE_IN_MAPPING.search(mapping[0]):
            return True
        start = content.find(b"mapping", mapping.end() if mapping else start + 1)
    return False
