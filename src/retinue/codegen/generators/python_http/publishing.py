"""Run-time modules, which are copied into the output."""

import os
from functools import cache
from typing import Any

from retinue.codegen.authoring import BANNER, Projection, template

__all__ = ["publish_runtime", "runtime", "source"]

_RUNTIME = ("__init__", "bodies", "decoding", "encoding", "limits", "masks")


@cache
def source(module_file: str, name: str) -> str:
    """The text of a module beside that one. In the output, `runtime` is the package `_http`."""
    return f"# {BANNER}\n" + template(module_file, name).replace("..python_http.runtime", ".._http")


def publish_runtime(projection: Projection[Any]) -> None:
    for name in _RUNTIME:
        projection.publish(f"_http/{name}.py", source(__file__, os.path.join("runtime", f"{name}.py")))


def runtime(projection: Projection[Any], module: str, name: str) -> str:
    """Imports a name of the shared run time."""
    projection.register(f"_http/{module}.py", name)
    return name
