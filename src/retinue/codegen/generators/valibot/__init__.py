"""Valibot schemas. The generators that validate use them in place of Zod's."""

from msgspec.structs import replace

from retinue.codegen.authoring import Generator, Reshaping
from retinue.codegen.generators import typescript
from retinue.codegen.generators.typescript_schemas import ValidatorOptions
from retinue.codegen.generators.valibot.schema import ValibotSchema, adapted

__all__ = ["GENERATOR", "ValibotSchema", "adapted"]

GENERATOR = replace(
    Generator.of_schemas(ValibotSchema, "valibot", enrichment=Reshaping),
    peers=(typescript.GENERATOR,),
    options=ValidatorOptions,
)
