"""The run-time files, and what they need to know of the document."""

from retinue.codegen.authoring import (
    BANNER,
    Api,
    GeneratorInfo,
    Notes,
    Projection,
    Server,
    Snippet,
    Variable,
    quoted,
    template,
)
from retinue.codegen.generators.typescript_wire import (
    block,
    credentials_type,
    publish_runtime,
    record,
    schemes_literal,
)
from retinue.codegen.lang.typescript import LANGUAGE, comment, key, literal

INFO = GeneratorInfo("fetch")
WHOLE_API = Api(())
"""The subject of `FetchRuntime`.

It lists no operations, because the run-time files are the same whichever operations are chosen.
"""
# What the index exports besides the operations, and the namespaces that their files import.
_RESERVED = {"ApiError", "GraphQLError", "configure", "defaults", "schemes", "server"}
_RESERVED |= {"client", "decoding", "transport", "types", "wire"}


def safe_name(name: str) -> str:
    """Return `name`, with `_` appended if the generated client already uses it."""
    return f"{name}_" if name in _RESERVED else name


def server_literal(server: Server) -> Snippet:
    defaults = {name: variable.default for name, variable in server.variables.items()}
    return record([f"url: {quoted(server.url)}", *([f"variables: {literal(defaults)}"] if defaults else [])])


class FetchRuntime(Projection[Api]):
    """The file `api.ts`, with the servers and security schemes. It also publishes the run-time files."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "Credentials"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "fetch/api.ts"

    def render(self, subject: Api) -> Snippet:
        for name, exports in (("client.ts", ("configure", "ApiError", "Options")), ("transport.ts", ())):
            self.publish(f"fetch/{name}", f"// {BANNER}\n\n{template(__file__, name)}", *exports)
        publish_runtime(self, "fetch", "wire.ts", "encoding.ts")
        self.register("fetch/wire.ts", "type Scheme")
        document = self.document
        server = server_literal(document.servers[0]) if document.servers else '{ url: "" }'
        return (
            f"{credentials_type(document.schemes)}\n\n"
            f"export type ServerVariables = {block(self._variables())};\n\n"
            f"export const schemes: Record<string, Scheme> = {schemes_literal(document.schemes)};\n\n"
            f"export const server = {server};"
        )

    def _variables(self) -> list[Snippet]:
        document = self.document
        servers = [
            *document.servers[:1],
            *(operation.servers[0] for operation in document.operations if operation.servers),
        ]
        by_name: dict[str, list[Variable]] = {}
        for server in servers:
            for name, variable in server.variables.items():
                by_name.setdefault(name, []).append(variable)
        members = []
        for name, variables in by_name.items():
            doc = comment(Notes(variables[0].description, default=variables[0].default))
            members.append(f"{doc}{key(name)}?: {_choices(variables)};")
        return members


def _choices(variables: list[Variable]) -> Snippet:
    if not all(variable.choices for variable in variables):
        return "string"
    return " | ".join(dict.fromkeys(quoted(choice) for variable in variables for choice in variable.choices))
