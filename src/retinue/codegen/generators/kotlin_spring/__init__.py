"""Spring MVC controllers, and the service interfaces that they call."""

from collections.abc import Mapping

from retinue.codegen.authoring import Api, Generator, Insert, Model, Operation
from retinue.codegen.generators import kotlin
from retinue.codegen.generators.kotlin_spring.controller import Controller, HandlerMethod
from retinue.codegen.generators.kotlin_spring.dispatcher import Dispatching
from retinue.codegen.generators.kotlin_spring.service import Replies, Service, ServiceMethod

__all__ = ["GENERATOR", "Controller", "Replies", "Service"]


def _on_operation(insert: Insert, operation: Operation, models: Mapping[str, Model]) -> None:
    insert(HandlerMethod, operation)
    insert(ServiceMethod, operation)


def _on_api(insert: Insert, api: Api) -> None:
    for tag in api.tags:
        insert(Controller, tag)
    insert(Dispatching, api)


GENERATOR = Generator(
    info=Controller.generator,
    language=Controller.language,
    folders=(),
    on_operation=_on_operation,
    on_api=_on_api,
    peers=(kotlin.GENERATOR,),
)
