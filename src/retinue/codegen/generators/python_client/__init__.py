"""A client on httpx2, synchronous and asynchronous."""

from retinue.codegen.authoring import Generator
from retinue.codegen.generators import pydantic
from retinue.codegen.generators.python_client.clients import Clients, TagApis
from retinue.codegen.generators.python_client.methods import INFO, AsyncMethod, OperationConstant, SyncMethod
from retinue.codegen.lang.python import LANGUAGE

__all__ = ["GENERATOR", "Clients", "TagApis"]

GENERATOR = Generator(
    info=INFO,
    language=LANGUAGE,
    folders=("client",),
    optional_folders=("dicts",),
    peers=(pydantic.GENERATOR,),
    on_operation=lambda insert, operation, _: [
        insert(member, operation) for member in (OperationConstant, SyncMethod, AsyncMethod)
    ],
    on_api=lambda insert, api: insert(Clients, api),
)
