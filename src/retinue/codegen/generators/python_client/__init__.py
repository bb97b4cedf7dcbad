"""A client on httpx2, synchronous and asynchronous."""

from retinue.codegen.authoring import Api, Generator, Insert, Operation, Projection
from retinue.codegen.generators import pydantic
from retinue.codegen.generators.python_client.clients import Clients, TagApis
from retinue.codegen.generators.python_client.constants import INFO, OperationConstant
from retinue.codegen.generators.python_client.headers import ResponseHeaders, headers_of
from retinue.codegen.generators.python_client.methods import AsyncMethod, SyncMethod
from retinue.codegen.generators.python_client.webhooks import WebhookBody
from retinue.codegen.lang.python import LANGUAGE

__all__ = ["GENERATOR", "Clients", "TagApis"]


def _insert(insert: Insert, operation: Operation) -> None:
    if operation.webhook:
        insert(WebhookBody, operation)
        return
    for member in (OperationConstant, SyncMethod, AsyncMethod):
        insert(member, operation)
    if headers_of(operation):
        insert(ResponseHeaders, operation)


def _readme(projection: Projection[Api], package: str) -> dict[str, str]:
    from retinue.codegen.generators.python_client.readme import Readme

    return Readme(projection, package).sections()


def _examples(projection: Projection[Api]) -> dict[Operation, str]:
    from retinue.codegen.generators.python_client.readme import Readme

    return Readme(projection, "").examples()


GENERATOR = Generator(
    info=INFO,
    language=LANGUAGE,
    folders=("client",),
    optional_folders=("dicts",),
    peers=(pydantic.GENERATOR,),
    on_operation=lambda insert, operation, _: _insert(insert, operation),
    on_api=lambda insert, api: insert(Clients, api),
    on_readme=_readme,
    on_examples=_examples,
)
