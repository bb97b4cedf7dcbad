"""The library that validates: Valibot if that generator is in use, and otherwise Zod."""

from typing import Any

from retinue.codegen.authoring import Model, Projection, Snippet, listed
from retinue.codegen.lang.typescript import INDENT


def validator_of(projection: Projection[Any], model: Model) -> Snippet:
    """Insert a model's schema, and return an object with Zod's `safeParse` for it."""
    if _uses_valibot(projection):
        from retinue.codegen.generators.valibot import adapted

        return adapted(projection, model)
    from retinue.codegen.generators.zod import ZodSchema

    return projection.insert(ZodSchema, model)


def validation_code(projection: Projection[Any], models: list[Model], value: Snippet) -> Snippet:
    """Return a statement that throws the library's own error, unless `value` fits one of the models."""
    if _uses_valibot(projection):
        from retinue.codegen.generators.valibot import ValibotSchema

        projection.register("valibot", "* as v")
        schemas = [projection.insert(ValibotSchema, model) for model in models]
        return listed("v.parse(v.union([", schemas, f"]), {value});", INDENT)
    projection.register("zod", "* as z")
    schemas = [validator_of(projection, model) for model in models]
    return listed("z.union([", schemas, f"]).parse({value});", INDENT)


def _uses_valibot(projection: Projection[Any]) -> bool:
    try:
        projection.options_of("valibot")
    except ValueError:
        return False
    return True
