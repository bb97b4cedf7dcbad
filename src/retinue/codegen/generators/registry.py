"""The stock generators. Each is imported when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.codegen.engine.projection import Generator

STOCK = (
    "fastapi",
    "fetch",
    "hono",
    "kotlin",
    "kotlin-spring",
    "msw",
    "pydantic",
    "python-client",
    "react-form",
    "tanstack-query",
    "tools",
    "typescript",
    "zod",
)
OWN_FOLDER = ".retinue/generators"
"""In the worker, a workspace's modules there join this package, and come before its own."""


def module_name(name: str) -> str:
    return name.replace("-", "_")


def load_generator(name: str) -> "Generator":
    generator: Generator = import_module(f"{__package__}.{module_name(name)}").GENERATOR
    return generator
