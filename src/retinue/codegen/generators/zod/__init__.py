"""Zod 4 schemas."""

from retinue.codegen.authoring import Generator, Reshaping
from retinue.codegen.generators.zod.schema import ZodSchema

__all__ = ["GENERATOR", "ZodSchema"]

GENERATOR = Generator.of_schemas(ZodSchema, "zod", enrichment=Reshaping)
