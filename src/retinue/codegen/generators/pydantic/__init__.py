"""Pydantic 2 models."""

from msgspec.structs import replace

from retinue.codegen.authoring import Generator, Reshaping
from retinue.codegen.generators.pydantic.annotations import RUNTIME_FILES, Annotations
from retinue.codegen.generators.pydantic.formats import has_decimal_numbers, python_type
from retinue.codegen.generators.pydantic.model import PydanticModel

__all__ = ["GENERATOR", "Annotations", "PydanticModel", "has_decimal_numbers", "python_type"]

GENERATOR = replace(
    Generator.of_schemas(PydanticModel, "models", "operations", enrichment=Reshaping),
    support=(*RUNTIME_FILES, "_http"),  # Clients and servers share `_http`, and both need the models.
)
