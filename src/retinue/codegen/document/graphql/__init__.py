"""Recognizing GraphQL schemas. The modules that read them into the typed model are slow to import."""

import re

from retinue.codegen.document.sources import Sources

EXTENSIONS = (".graphql", ".graphqls", ".gql")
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
    """Return the start of a file without zero bytes or a byte order mark, so any encoding reads as ASCII."""
    return content[:_SNIFFED_BYTES].replace(b"\0", b"").lstrip(b"\xff\xfe\xef\xbb\xbf")
