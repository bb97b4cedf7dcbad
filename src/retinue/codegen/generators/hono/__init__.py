"""A Hono app with validated routes, and an interface for each tag that the user implements."""

from retinue.codegen.authoring import Generator
from retinue.codegen.generators import typescript, zod
from retinue.codegen.generators.hono.app import HonoApp, HonoService
from retinue.codegen.generators.hono.route import HonoRoute
from retinue.codegen.generators.hono.signature import HonoReply, HonoRequest

__all__ = ["GENERATOR", "HonoApp", "HonoReply", "HonoRequest", "HonoRoute", "HonoService"]

GENERATOR = Generator(
    info=HonoRoute.generator,
    language=HonoRoute.language,
    folders=("hono",),
    on_operation=lambda insert, operation, _: insert(HonoRoute, operation),
    on_api=lambda insert, api: insert(HonoApp, api),
    peers=(typescript.GENERATOR, zod.GENERATOR),
)
