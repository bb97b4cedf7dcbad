"""A typed client for browsers and Node, with a function for each operation."""

from collections.abc import Mapping

from msgspec import Struct

from retinue.codegen.authoring import Api, Generator, Insert, Model, Operation, Projection
from retinue.codegen.generators import typescript, zod
from retinue.codegen.generators.fetch.api import WHOLE_API, FetchRuntime
from retinue.codegen.generators.fetch.description import input_keys
from retinue.codegen.generators.fetch.function import FetchFunction, all_items_name, paging_literal
from retinue.codegen.generators.fetch.grouped import FetchClient
from retinue.codegen.generators.fetch.signature import FetchError, FetchInput, has_input, needs_input
from retinue.codegen.generators.fetch.webhooks import FetchWebhook, FetchWebhooks

__all__ = [
    "GENERATOR",
    "FetchError",
    "FetchFunction",
    "FetchInput",
    "all_items_name",
    "has_input",
    "input_keys",
    "needs_input",
    "paging_literal",
]


class FetchOptions(Struct, frozen=True):
    validate: bool = False
    """Whether to check requests against the schemas of `zod` or `valibot`."""
    strict: bool = False
    """Whether to check responses and webhooks as well."""


def _on_operation(insert: Insert, operation: Operation, _: Mapping[str, Model]) -> None:
    insert(FetchWebhook if operation.webhook else FetchFunction, operation)


def _on_api(insert: Insert, api: Api) -> None:
    insert(FetchRuntime, WHOLE_API)
    if routes := [one for one in api.operations if not one.webhook]:
        insert(FetchClient, Api.of(routes))
    if webhooks := [one for one in api.operations if one.webhook]:
        insert(FetchWebhooks, Api.of(webhooks))


def _readme(projection: Projection[Api], package: str) -> dict[str, str]:
    from retinue.codegen.generators.fetch.readme import Readme

    return Readme(projection, package).sections()


def _examples(projection: Projection[Api]) -> dict[Operation, str]:
    from retinue.codegen.generators.fetch.readme import Readme

    return Readme(projection, "").examples()


GENERATOR = Generator(
    info=FetchFunction.generator,
    language=FetchFunction.language,
    folders=("fetch",),
    on_operation=_on_operation,
    on_api=_on_api,
    on_readme=_readme,
    on_examples=_examples,
    peers=(typescript.GENERATOR, zod.GENERATOR),
    options=FetchOptions,
)
