"""A Hono app with validated routes, and an interface for each tag that the user implements."""

from retinue.codegen.authoring import (
    BANNER,
    Api,
    Generator,
    GeneratorInfo,
    NotSupported,
    Snippet,
    Wire,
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

__all__ = ["GENERATOR", "HonoApp", "HonoReply", "HonoRequest", "HonoRoute", "HonoService"]

INFO = GeneratorInfo("hono")


class HonoOutline(ModelOutline):
    generator = INFO


class HonoRequest(ServerRequest):
    generator = INFO


class HonoReply(ServerReply):
    generator = INFO


class HonoRoute(ServerRoute):
    generator = INFO
    outline = HonoOutline

    def wire(self) -> Wire:
        if self.subject.method == "all":
            raise NotSupported("Hono takes the method ALL for every method.")
        return super().wire()


class HonoHandler(HandlerProperty):
    generator = INFO
    request = HonoRequest
    reply = HonoReply
    context = ("c: server.Context<E>",)


class HonoService(ServerService):
    generator = INFO
    handler = HonoHandler


class HonoApp(ServerApp):
    generator = INFO
    route = HonoRoute
    service = HonoService
    options_name = "AppOptions"
    summary = "An app to serve as it is, or to mount in another with `route`."

    @staticmethod
    def identifier(subject: Api) -> str:
        return "createApp"

    def adapter(self) -> Snippet:
        self.publish("hono/server.ts", f"// {BANNER}\n\n{template(__file__, 'server.ts')}")
        self.register("hono", "type Hono")
        return "Hono<E>"


GENERATOR = Generator(
    info=INFO,
    language=HonoRoute.language,
    folders=("hono",),
    on_operation=lambda insert, operation, _: insert(HonoRoute, operation),
    on_api=lambda insert, api: insert(HonoApp, api),
    peers=(typescript.GENERATOR, zod.GENERATOR),
)
