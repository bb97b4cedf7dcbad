"""Converting a document of any version into one OpenAPI 3 file, as JSON or YAML."""

import re
from typing import Any

import msgspec

from retinue.codegen.document.bundle.copying import Bundle
from retinue.codegen.document.graphql import is_graphql
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.load.text import TOO_DEEP
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.sources import Sources

_VERSION = rb"""\bversion["']?\s*+:\s*+([0-9]++(?:\.[0-9]*+)?+)(?![^\s,}])"""


def convert(sources: Sources) -> tuple[dict[str, Any], list[Issue]]:
    """Return the document as OpenAPI 3 data, and its issues.

    A broken reference is kept as written, and is an error. Raise `DocumentError` if nothing can be read.
    """
    if is_graphql(sources):
        raise DocumentError("", "This is a GraphQL schema, which has no form in OpenAPI.")
    tree = Tree(sources)
    bundle = Bundle(tree, sources)
    try:
        document = bundle.document()
    except RecursionError:
        raise DocumentError("", TOO_DEEP) from None
    version = str(document.pop("openapi", None) or document.pop("swagger")).strip().removeprefix("v")
    # YAML reads `openapi: 3.1` and `version: 2` as numbers, where OpenAPI wants text.
    version += ".0" * (2 - version.count("."))
    if isinstance(info := document.get("info"), dict) and type(info.get("version")) in (int, float):
        info["version"] = _as_written(info["version"], sources)
    return {"openapi": version} | document, list(dict.fromkeys(tree.issues + bundle.issues))


def _as_written(version: float, sources: Sources) -> str:
    """Return the version as the files spell it, since 1.10 and 1.1 are the same number."""
    for content in sources.files.values():
        for found in re.finditer(_VERSION, content.replace(b"\0", b"")):
            if float(found[1]) == version:
                return found[1].decode()
    return str(version)


def dump(document: dict[str, Any], as_yaml: bool) -> bytes:
    try:
        if as_yaml:
            from retinue.codegen.document.load.yaml.writing import write_yaml

            return write_yaml(document).encode()
        return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"
    except RecursionError:
        raise DocumentError("", TOO_DEEP) from None
