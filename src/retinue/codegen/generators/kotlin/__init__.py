"""Kotlin data classes, enums and sealed interfaces, for Jackson."""

from collections.abc import Mapping

from retinue.codegen.authoring import Generator, Insert, Model, NotSupported, Operation, Reshaping
from retinue.codegen.generators.kotlin.catalog import catalog_of
from retinue.codegen.generators.kotlin.model import KotlinModel
from retinue.codegen.generators.kotlin.types import KotlinType, TypeRenderer, for_jackson, publish_json, use
from retinue.codegen.lang.kotlin import LANGUAGE, Options

__all__ = [
    "GENERATOR",
    "KotlinModel",
    "KotlinType",
    "TypeRenderer",
    "catalog_of",
    "for_jackson",
    "publish_json",
    "use",
]


def _on_operation(insert: Insert, operation: Operation, models: Mapping[str, Model]) -> None:
    if operation.graphql:
        raise NotSupported("GraphQL operations get no Kotlin.")
    for key in operation.models:
        insert(KotlinModel, models[key])


GENERATOR = Generator(
    info=KotlinModel.generator,
    language=LANGUAGE,
    folders=(),
    on_model=lambda insert, model: insert(KotlinModel, model),
    on_operation=_on_operation,
    options=Options,
    model_enrichment=Reshaping,
)
