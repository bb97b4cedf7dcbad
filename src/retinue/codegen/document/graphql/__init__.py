"""Recognizing GraphQL schemas. The modules that read them into the typed model are slow to import."""

import re
from codecs import BOM_UTF8

from retinue.codegen.charsets import likely_encodings
from retinue.codegen.document.sources import Sources

EXTENSIONS = (".graphql", ".graphqls", ".gql")
SCRIPT_EXTENSIONS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".vue", ".svelte")
"""The kinds of file whose templates may hold GraphQL."""
_START = re.compile(
    rb"""(?:\s++|\#[^\r\n]*+)*+
    (?: \"\"\"
      | (?:"[^"\n]*+"\s++)?
        (?: (?:type|interface|enum|input|scalar|union|directive|extend) \s++[\w@] | schema\s*+[{@] ) )""",
    re.VERBOSE,
)
_INTROSPECTION = re.compile(
    rb'\s*+\{\s*+(?:"(?:data|errors|extensions|__typename)".*?)?"__schema"', re.DOTALL
)
_SNIFFED_BYTES = 64 * 1024


def is_graphql(sources: Sources) -> bool:
    start = _start(sources.files[sources.root])
    return sources.root.lower().endswith(EXTENSIONS) or bool(_START.match(start)) or is_introspection(start)


def is_introspection(content: bytes) -> bool:
    return bool(_INTROSPECTION.match(_start(content)))


def _start(content: bytes) -> bytes:
    """Return the start of a file with ASCII as single bytes, and no byte order mark."""
    start = content[:_SNIFFED_BYTES]
    if b"\0" in start:
        start = start.decode(likely_encodings(start)[0], "replace").encode()
    return start.lstrip(BOM_UTF8)
