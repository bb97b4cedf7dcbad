"""Copies the run-time files that the output uses, and no others."""

import re
from functools import cache, lru_cache
from typing import Any

from retinue.codegen.authoring import BANNER, Document, Projection, Snippet, template
from retinue.codegen.generators.typescript_wire import callable_name, runtime_source

_SHARED = ("decoding", "encoding", "integers", "json", "sequences", "wire")
"""The files of `typescript_wire`."""
# What the index exports besides the operations, and the namespaces that their files import.
_RESERVED = {
    "ApiError",
    "GraphQLError",
    "WebhookVerificationError",
    "configure",
    "defaults",
    "schemes",
    "server",
}
_RESERVED |= {"client", "decoding", "transport", "types", "wire"}


def safe_name(name: str) -> str:
    """Return `name`, with `_` appended if the generated client already uses it."""
    return f"{name}_" if name in _RESERVED else name


def free_name(document: Document, name: str) -> str:
    """Return `name` for a further function, with `_` appended if an operation has it."""
    is_taken = name in _function_names(document)
    return f"{name}_" if is_taken else name


def use(projection: Projection[Any], module: str) -> Snippet:
    """Import a run-time file, and return its namespace. That has a `$`, which no operation's name has."""
    publish(projection, module)
    projection.register(f"fetch/{module}.ts", f"* as ${module}")
    return f"${module}"


def publish(projection: Projection[Any], module: str) -> None:
    """Add a run-time file to the output, with those that it imports."""
    projection.files.update(_files(module))


@lru_cache(maxsize=1)
def _function_names(document: Document) -> frozenset[str]:
    return frozenset(map(callable_name, document.operations))


@cache
def _files(module: str) -> dict[str, str]:
    source = runtime_source(f"{module}.ts") if module in _SHARED else _source(module)
    files = {f"fetch/{module}.ts": source}
    for imported in re.findall(r'from "\./(\w+)\.js"', source):
        if imported != "api":
            files |= _files(imported)
    return files


def _source(module: str) -> str:
    return f"// {BANNER}\n\n{template(__file__, f'runtime/{module}.ts')}"
