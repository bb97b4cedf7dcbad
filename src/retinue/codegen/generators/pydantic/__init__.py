"""Pydantic 2 models."""

from retinue.codegen.authoring import Generator, Reshaping
from retinue.codegen.generators.pydantic.annotations import Annotations
from retinue.codegen.generators.pydantic.formats import has_decimal_numbers, python_type
from retinue.codegen.generators.pydantic.model import PydanticModel

__all__ = ["GENERATOR", "Annotations", "PydanticModel", "has_decimal_numbers", "python_type"]

GENERATOR = Generator.of_schemas(PydanticModel, "models", "operations", enrichment=Reshaping)
