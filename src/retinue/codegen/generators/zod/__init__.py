"""Zod 4 schemas."""

from msgspec.structs import replace

from retinue.codegen.authoring import Generator, Reshaping
from retinue.codegen.generators import typescript
from retinue.codegen.generators.typescript_schemas import ValidatorOptions
from retinue.codegen.generators.zod.schema import ZodSchema

__all__ = ["GENERATOR", "ZodSchema"]

GENERATOR = replace(
    Generator.of_schemas(ZodSchema, "zod", enrichment=Reshaping),
    peers=(typescript.GENERATOR,),
    options=ValidatorOptions,
)
