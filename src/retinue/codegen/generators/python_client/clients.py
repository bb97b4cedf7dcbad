"""The classes: two for each tag, and the two clients that lead to them."""

from retinue.codegen.authoring import Api, Projection, Scheme, Snippet, Tag, quoted
from retinue.codegen.generators.python_client.methods import (
    INFO,
    AsyncMethod,
    Description,
    SyncMethod,
    server_of,
)
from retinue.codegen.generators.python_http.literals import call, schemes_of, sequence
from retinue.codegen.generators.python_http.publishing import publish_runtime, source
from retinue.codegen.generators.python_http.signatures import credentials_of, definition, function, identifier
from retinue.codegen.lang.python import LANGUAGE

_PUBLIC = {
    "_errors.py": ("ApiError", "GraphQLError", "InvalidResponseError", "ResponseError"),
    "_operations.py": (),
    "_sessions.py": ("Options", "Result", "with_response"),
    "_streams.py": (),
}
_OF_CLIENTS = ("close", "aclose", "cached_property")


class TagApis(Projection[Tag]):
    """Both classes of a tag, after the operations that they share."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Tag) -> str:
        return f"{subject.name.pascal}SyncApi"

    @staticmethod
    def export_path(subject: Tag) -> str:
        return f"client/{subject.name.slug}_api.py"

    def render(self, subject: Tag) -> Snippet:
        self.register("__future__", "annotations")
        self.export(self.export_path(subject), f"{subject.name.pascal}AsyncApi")
        blocks = ["\n".join(self.embed(Description, one) for one in subject.operations)]
        for parent, member in (("SyncApi", SyncMethod), ("AsyncApi", AsyncMethod)):
            self.register("client/_sessions.py", parent)
            methods = [self.embed(member, one) for one in subject.operations]
            summary = f"The operations under `{subject.item}`."
            blocks.append(definition(f"class {subject.name.pascal}{parent}({parent})", summary, methods))
        return self.language.separator.join(blocks)


class Clients(Projection[Api]):
    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "Client"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "client/_clients.py"

    def render(self, subject: Api) -> Snippet:
        publish_runtime(self)
        for name, exported in _PUBLIC.items():
            self.publish(f"client/{name}", source(__file__, name), *exported)
        self.export(self.export_path(subject), "AsyncClient", "Credentials", "SERVERS")
        self.register("__future__", "annotations")
        self.register("_http/encoding.py", "Server")
        self.register("client/_sessions.py", "Access")
        servers = [*self.document.servers, *(server for one in subject.operations for server in one.servers)]
        variables = dict.fromkeys(name for server in servers for name in server.variables)
        access = call(
            "Access",
            "SERVERS",
            variables=sequence(list(map(quoted, variables))),
            schemes=schemes_of(self),
        )
        listing = sequence([server_of(self, one) for one in self.document.servers]) or "[]"
        note = '"""The first is the default. A client takes any of them as its `base_url`."""'
        credentials = credentials_of(self, self._secret)
        clients = [self._client("Client", "Sync"), self._client("AsyncClient", "Async")]
        return self.language.separator.join(
            [f"SERVERS: list[Server] = {listing}\n{note}\n_ACCESS = {access}", credentials, *clients]
        )

    def _secret(self, scheme: Scheme) -> Snippet:
        if scheme.kind == "basic":
            return "tuple[str, str]"
        self.register("client/_sessions.py", "Token")
        return "Token"

    def _client(self, name: str, kind: str) -> Snippet:
        self.register("client/_sessions.py", f"{kind}Session")
        members = ["_access = _ACCESS"]
        for tag in self.subject.tags:
            self.require(TagApis, tag)
            self.register("functools", "cached_property")
            self.register("client.py", "* as _apis")  # which imports a tag's module on first use
            api = f"_apis.{tag.name.pascal}{kind}Api"
            getter = function(
                f"def {identifier(tag.name, _OF_CLIENTS)}", ["self"], api, f"return {api}(self)"
            )
            members.append(f"@cached_property\n{getter}")
        return definition(
            f"class {name}({kind}Session[Credentials])", f"Calls {self.document.title or 'the API'}.", members
        )
