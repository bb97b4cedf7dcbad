"""Code that `zod` and `valibot` share, and the choice between them for the generators that validate."""

from retinue.codegen.generators.typescript_schemas.choice import validation_code, validator_of
from retinue.codegen.generators.typescript_schemas.schema import (
    INHERITED,
    SchemaProjection,
    ValidatorOptions,
    Vocabulary,
)

__all__ = [
    "INHERITED",
    "SchemaProjection",
    "ValidatorOptions",
    "Vocabulary",
    "validation_code",
    "validator_of",
]
