"""The interfaces that the user implements, and the function that builds an app from them."""

from typing import ClassVar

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
from retinue.codegen.generators.typescript_server.route import ServerRoute
from retinue.codegen.generators.typescript_server.signature import ServerReply, ServerRequest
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

    language = LANGUAGE
    request: ClassVar[type[ServerRequest]]
    reply: ClassVar[type[ServerReply]]
    context: ClassVar[tuple[Snippet, ...]]
    """The parameters that follow the request, which are the framework's own."""

    @staticmethod
    def identifier(subject: Operation) -> str:
        return method_name(subject)

    def render(self, subject: Operation) -> Snippet:
        request, reply = self.insert(self.request, subject), self.insert(self.reply, subject)
        lines = "".join(f"{INDENT}{one},\n" for one in (f"request: {request}<Caller>", *self.context))
        parameters = f"(\n{lines})"
        # It is a property, since TypeScript lets a method's implementation require more than it is given.
        return (
            f"{operation_comment(subject)}{self.identifier(subject)}: {parameters} => server.Answer<{reply}>;"
        )


class ServerService(Projection[Tag]):
    """The interface with a handler for each operation of a tag."""

    language = LANGUAGE
    handler: ClassVar[type[HandlerProperty]]

    @staticmethod
    def identifier(subject: Tag) -> str:
        return f"{subject.name.pascal}Service"

    @classmethod
    def export_path(cls, subject: Tag) -> str:
        return f"{cls.generator.name}/operations/{file_stem(subject.name)}.ts"

    @staticmethod
    def imported_as(identifier: str) -> str:
        return f"type {identifier}"

    def render(self, subject: Tag) -> Snippet:
        handlers = "\n\n".join([self.embed(self.handler, operation) for operation in subject.operations])
        return f"export interface {self.identifier(subject)}{_GENERICS} {block([handlers])}"


class ServerApp(Projection[Api]):
    """The function that builds what the framework serves, and its options.

    A subclass has its `identifier`, and adds the framework's `server.ts` in `adapter`.
    """

    language = LANGUAGE
    route: ClassVar[type[ServerRoute]]
    service: ClassVar[type[ServerService]]
    options_name: ClassVar[str]
    summary: ClassVar[str]

    @classmethod
    def export_path(cls, subject: Api) -> str:
        return f"{cls.generator.name}/app.ts"

    def adapter(self) -> Snippet:
        """Publish `server.ts`, and return the type of what its `serve` returns."""
        raise NotImplementedError

    def render(self, subject: Api) -> Snippet:
        folder, result = self.generator.name, self.adapter()
        self.register(f"{folder}/server.ts", "* as server")
        publish_runtime(self, folder, "wire.ts", "encoding.ts", "decoding.ts", "routing.ts")
        for name in ("serving.ts", "trimming.ts"):
            self.publish(f"{folder}/{name}", f"// {BANNER}\n\n{template(__file__, name)}")
        document, operations = self.document, subject.operations
        services = [
            f"{key(tag.name.camel)}: {self.insert(self.service, tag)}<Caller, E>;" for tag in subject.tags
        ]
        optional = "" if any(any(operation.security) for operation in operations) else "?"
        options = [
            f"/** By tag. */\nservices: {block(services)};",
            "/** Is asked about each alternative of `security` that a request presents, until one passes. */",
            f"authenticate{optional}: server.Authenticate<Credentials, Caller, E>;",
        ]
        # HEAD routes come first, since a GET route would answer HEAD requests too.
        ordered = sorted(operations, key=lambda op: (op.method != "head", document.wire(op).precedence))
        routes = listed("[", [self.insert(self.route, operation) for operation in ordered], "]", INDENT)
        body = (
            f"const routes: server.Route[] = {routes};\n"
            f"return server.serve(options, routes, {schemes_literal(document.schemes)});"
        )
        return (
            'export { Refusal, type Attempt } from "./serving.js";\n\n'
            f"{credentials_type(document.schemes)}\n\n"
            f"export interface {self.options_name}{_GENERICS}\n"
            f"  extends server.Settings<E> {block(options)}\n\n"
            f"/** {self.summary} */\n"
            f"export function {self.identifier(subject)}{_GENERICS}(\n"
            f"  options: {self.options_name}<Caller, E>,\n): {result} {{\n"
            f"{indented(body, INDENT)}\n}}"
        )
