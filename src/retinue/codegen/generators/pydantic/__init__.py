"""Pydantic 2 models."""

from retinue.codegen.engine.projection import Generator
from retinue.codegen.generators.pydantic.model import PydanticModel
from retinue.codegen.generators.reshaping import Reshaping

GENERATOR = Generator.of_schemas(PydanticModel, "models", "operations", enrichment=Reshaping)
