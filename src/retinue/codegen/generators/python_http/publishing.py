"""Copies the run-time modules into the output."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from retinue.codegen.authoring import BANNER, Projection, template

__all__ = ["publish_runtime", "runtime", "source"]

_RUNTIME = ("__init__", "bodies", "decoding", "encoding", "hints", "limits", "masks", "values")


@cache
def source(module_file: str, name: str) -> str:
    """Return the text of the run-time module `name`, which lies beside `module_file`.

    Its imports of `python_http.runtime` are rewritten to `_http`, the name of that package in the output.
    """
    return f"# {BANNER}\n" + template(module_file, name).replace("..python_http.runtime", ".._http")


def publish_runtime(projection: Projection[Any], names: Sequence[str] = _RUNTIME) -> None:
    """Add shared run-time modules to the output, in the package `_http`. By default, those that all need."""
    for name in names:
        projection.publish(f"_http/{name}.py", source(__file__, os.path.join("runtime", f"{name}.py")))


def runtime(projection: Projection[Any], module: str, name: str) -> str:
    """Import a name from a shared run-time module, and return it."""
    projection.register(f"_http/{module}.py", name)
    return name
