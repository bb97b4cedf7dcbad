"""A typed client for browsers and Node, with a function for each operation."""

from msgspec import Struct

from retinue.codegen.authoring import Generator
from retinue.codegen.generators import typescript, zod
from retinue.codegen.generators.fetch.function import FetchFunction
from retinue.codegen.generators.fetch.runtime import WHOLE_API, FetchRuntime
from retinue.codegen.generators.fetch.signature import FetchError, FetchInput, has_input, needs_input

__all__ = ["GENERATOR", "FetchError", "FetchFunction", "FetchInput", "has_input", "needs_input"]


class FetchOptions(Struct, frozen=True):
    validate: bool = False
    """Whether to check requests and responses against the schemas of `zod`."""


GENERATOR = Generator(
    info=FetchFunction.generator,
    language=FetchFunction.language,
    folders=("fetch",),
    on_operation=lambda insert, operation, _: insert(FetchFunction, operation),
    on_api=lambda insert, _: insert(FetchRuntime, WHOLE_API),
    peers=(typescript.GENERATOR, zod.GENERATOR),
    options=FetchOptions,
)
