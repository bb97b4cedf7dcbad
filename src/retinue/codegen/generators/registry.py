"""The stock generators. Each is imported when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.codegen.engine.projection import Generator

STOCK = ("pydantic", "typescript", "zod")


def load_generator(name: str) -> "Generator":
    generator: Generator = import_module(f"{__package__}.{name}").GENERATOR
    return generator
