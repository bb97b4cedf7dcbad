"""The names of the stock generators, each of which is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.codegen.engine.projection import Generator

STOCK = (
    "docs",
    "express",
    "fastapi",
    "fetch",
    "hono",
    "kotlin",
    "kotlin-spring",
    "msw",
    "pydantic",
    "python-client",
    "react-form",
    "react-table",
    "tanstack-query",
    "tools",
    "typed-document-node",
    "typescript",
    "valibot",
    "zod",
)
OWN_FOLDER = ".retinue/generators"
"""The folder of a workspace's own generators.

The worker adds it to this package's path, so its modules take precedence over the stock ones.
"""


def module_name(name: str) -> str:
    return name.replace("-", "_")


def load_generator(name: str) -> "Generator":
    generator: Generator = import_module(f"{__package__}.{module_name(name)}").GENERATOR
    return generator
