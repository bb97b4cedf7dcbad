"""FastAPI routes, which call services that the user implements."""

from retinue.codegen.authoring import Generator
from retinue.codegen.generators import pydantic
from retinue.codegen.generators.fastapi.methods import INFO, FastapiOptions, RouteConstant, ServiceMethod
from retinue.codegen.generators.fastapi.services import Router, Service
from retinue.codegen.lang.python import LANGUAGE

__all__ = ["GENERATOR", "Router", "Service"]

GENERATOR = Generator(
    info=INFO,
    language=LANGUAGE,
    folders=("server",),
    peers=(pydantic.GENERATOR,),
    options=FastapiOptions,
    on_operation=lambda insert, operation, _: [
        insert(member, operation) for member in (RouteConstant, ServiceMethod)
    ],
    on_api=lambda insert, api: insert(Router, api),
)
