"""An Express router with validated routes, and an interface for each tag that the user implements."""

from retinue.codegen.authoring import (
    BANNER,
    Api,
    Generator,
    GeneratorInfo,
    Snippet,
    template,
)
from retinue.codegen.generators import typescript, zod
from retinue.codegen.generators.typescript_server import (
    HandlerProperty,
    ModelOutline,
    ServerApp,
    ServerReply,
    ServerRequest,
    ServerRoute,
    ServerService,
)

__all__ = ["GENERATOR", "ExpressReply", "ExpressRequest", "ExpressRoute", "ExpressRouter", "ExpressService"]

INFO = GeneratorInfo("express")
_PARSERS = 'export { keepBody } from "./bodies.js";\n'


class ExpressOutline(ModelOutline):
    generator = INFO


class ExpressRequest(ServerRequest):
    generator = INFO


class ExpressReply(ServerReply):
    generator = INFO


class ExpressRoute(ServerRoute):
    generator = INFO
    outline = ExpressOutline


class ExpressHandler(HandlerProperty):
    generator = INFO
    request = ExpressRequest
    reply = ExpressReply
    context = ("req: server.Request", "res: server.Response<E>")


class ExpressService(ServerService):
    generator = INFO
    handler = ExpressHandler


class ExpressRouter(ServerApp):
    generator = INFO
    route = ExpressRoute
    service = ExpressService
    options_name = "RouterOptions"
    summary = "A router to mount with `app.use`, at any prefix."

    @staticmethod
    def identifier(subject: Api) -> str:
        return "createRouter"

    def adapter(self) -> Snippet:
        self.publish("express/server.ts", f"// {BANNER}\n\n{template(__file__, 'server.ts')}")
        self.publish("express/bodies.ts", f"// {BANNER}\n\n{template(__file__, 'bodies.ts')}")
        self.publish("express/parsers.ts", f"// {BANNER}\n\n{_PARSERS}", "keepBody")
        self.register("express", "type Router")
        return "Router"


GENERATOR = Generator(
    info=INFO,
    language=ExpressRoute.language,
    folders=("express",),
    on_operation=lambda insert, operation, _: insert(ExpressRoute, operation),
    on_api=lambda insert, api: insert(ExpressRouter, api),
    peers=(typescript.GENERATOR, zod.GENERATOR),
)
