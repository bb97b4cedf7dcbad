"""The run-time files, and what they need to know of the document."""

from retinue.codegen.authoring import (
    Api,
    GeneratorInfo,
    Notes,
    Projection,
    Snippet,
    Variable,
    quoted,
)
from retinue.codegen.generators.fetch.publishing import publish
from retinue.codegen.generators.typescript_wire import (
    block,
    credentials_type,
)
from retinue.codegen.lang.typescript import LANGUAGE, comment, key

INFO = GeneratorInfo("fetch")
WHOLE_API = Api(())
"""The subject of `FetchRuntime`.

It lists no operations, because `api.ts` is the same whichever operations are chosen.
"""


class FetchRuntime(Projection[Api]):
    """The file `api.ts`, with the server and the credentials. It also publishes the run-time files."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "Credentials"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "fetch/api.ts"

    def render(self, subject: Api) -> Snippet:
        publish(self, "transport")
        self.export("fetch/client.ts", "configure", "ApiError", "Options")
        document, lines = self.document, []
        if document.is_graphql:
            publish(self, "graphql")
            lines.append(
                'export { GraphQLError, type GraphQLFailure, type GraphQLIssue } from "./graphql.js";'
            )
        oauth = "string | { clientId: string; clientSecret: string; scopes?: readonly string[] | undefined }"
        lines += [
            credentials_type(document.schemes, with_token_url=oauth),
            f"export type ServerVariables = {block(self._variables())};",
            f"export const server = {quoted(document.servers[0].default_url if document.servers else '')};",
            f"export const USER_AGENT = {quoted(self.user_agent)};",
        ]
        return "\n\n".join(lines)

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
