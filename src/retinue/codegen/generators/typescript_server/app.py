"""The interfaces that the user implements, and the function that builds an app from them."""

from retinue.codegen.authoring import (
    BANNER,
    Api,
    Member,
    Operation,
    Projection,
    Snippet,
    Tag,
    indented,
    listed,
    template,
)
from retinue.codegen.generators.hono.route import HonoRoute
from retinue.codegen.generators.hono.signature import INFO, HonoReply, HonoRequest
from retinue.codegen.generators.typescript_wire import (
    block,
    credentials_type,
    method_name,
    operation_comment,
    publish_runtime,
    schemes_literal,
)
from retinue.codegen.lang.typescript import INDENT, LANGUAGE, file_stem, key

_GENERICS = "<Caller = unknown, E extends server.Env = server.Env>"


class HandlerProperty(Member):
    """An operation's member of a service interface."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return method_name(subject)

    def render(self, subject: Operation) -> Snippet:
        request, reply = self.insert(HonoRequest, subject), self.insert(HonoReply, subject)
        parameters = f"(\n  request: {request}<Caller>,\n  c: server.Context<E>,\n)"
        # It is a property, since TypeScript lets a method's implementation require more than it is given.
        return (
            f"{operation_comment(subject)}{self.identifier(subject)}: {parameters} => server.Answer<{reply}>;"
        )


class HonoService(Projection[Tag]):
    """The interface with a handler for each operation of a tag."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Tag) -> str:
        return f"{subject.name.pascal}Service"

    @staticmethod
    def export_path(subject: Tag) -> str:
        return f"hono/operations/{file_stem(subject.name)}.ts"

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Tag) -> Snippet:
        handlers = "\n\n".join([self.embed(HandlerProperty, operation) for operation in subject.operations])
        return f"export interface {self.identifier(subject)}{_GENERICS} {block([handlers])}"


class HonoApp(Projection[Api]):
    """The function `createApp` and its options."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "createApp"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "hono/app.ts"

    def render(self, subject: Api) -> Snippet:
        self.register(
            "hono/server.ts", "* as server", source=f"// {BANNER}\n\n{template(__file__, 'server.ts')}"
        )
        self.register("hono", "type Hono")
        publish_runtime(self, "hono", "wire.ts", "encoding.ts", "decoding.ts", "routing.ts")
        self.publish("hono/trimming.ts", f"// {BANNER}\n\n{template(__file__, 'trimming.ts')}")
        document, operations = self.document, subject.operations
        services = [
            f"{key(tag.name.camel)}: {self.insert(HonoService, tag)}<Caller, E>;" for tag in subject.tags
        ]
        optional = "" if any(any(operation.security) for operation in operations) else "?"
        options = [
            f"/** By tag. */\nservices: {block(services)};",
            "/** Is asked about each alternative of `security` that a request presents, until one passes. */",
            f"authenticate{optional}: server.Authenticate<Credentials, Caller, E>;",
        ]
        # HEAD routes come first, since a GET route would answer HEAD requests too.
        ordered = sorted(operations, key=lambda op: (op.method != "head", document.wire(op).precedence))
        routes = listed("[", [self.insert(HonoRoute, operation) for operation in ordered], "]", INDENT)
        body = (
            f"const routes: server.Route[] = {routes};\n"
            f"return server.serve(options, routes, {schemes_literal(document.schemes)});"
        )
        return (
            'export { Refusal, type Attempt } from "./server.js";\n\n'
            f"{credentials_type(document.schemes)}\n\n"
            f"export interface AppOptions{_GENERICS}\n  extends server.Settings<E> {block(options)}\n\n"
            "/** An app to serve as it is, or to mount in another with `route`. */\n"
            f"export function createApp{_GENERICS}(\n  options: AppOptions<Caller, E>,\n): Hono<E> {{\n"
            f"{indented(body, INDENT)}\n}}"
        )
