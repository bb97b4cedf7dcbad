"""Code that `zod` and `valibot` share."""

from retinue.codegen.generators.typescript_schemas.schema import (
    INHERITED,
    SchemaProjection,
    ValidatorOptions,
    Vocabulary,
)

__all__ = ["INHERITED", "SchemaProjection", "ValidatorOptions", "Vocabulary"]
