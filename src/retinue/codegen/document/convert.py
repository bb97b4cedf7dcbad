"""A document, whatever its version and number of files, as one OpenAPI 3 file."""

from typing import Any

import msgspec

from retinue.codegen.document.bundling import Bundle
from retinue.codegen.document.decoding import TOO_DEEP
from retinue.codegen.document.graphql import is_graphql
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.sources import Sources
from retinue.codegen.document.tree import Tree


def convert(sources: Sources) -> tuple[dict[str, Any], list[Issue]]:
    """A broken reference stays as it is written, and is an error. Raises `DocumentError` like `Tree`."""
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
    if isinstance(info := document.get("info"), dict) and isinstance(info.get("version"), int | float):
        info["version"] = str(info["version"])
    return {"openapi": version} | document, list(dict.fromkeys(tree.issues + bundle.issues))


def dump(document: dict[str, Any], as_yaml: bool) -> bytes:
    try:
        if as_yaml:
            from retinue.codegen.document.yaml_writing import write_yaml

            return write_yaml(document).encode()
        return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"
    except RecursionError:
        raise DocumentError("", TOO_DEEP) from None
