"""Zod 4 schemas."""

from retinue.codegen.engine.projection import Generator
from retinue.codegen.generators.reshaping import Reshaping
from retinue.codegen.generators.zod.schema import ZodSchema

GENERATOR = Generator.of_schemas(ZodSchema, "zod", enrichment=Reshaping)
