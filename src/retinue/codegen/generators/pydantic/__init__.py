"""Pydantic 2 models."""

from retinue.codegen.authoring import Generator, Reshaping
from retinue.codegen.generators.pydantic.model import PydanticModel

__all__ = ["GENERATOR", "PydanticModel"]

GENERATOR = Generator.of_schemas(PydanticModel, "models", "operations", enrichment=Reshaping)
