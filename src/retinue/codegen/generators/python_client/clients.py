"""The client's classes: a synchronous and an asynchronous one for each tag, and for the whole API."""

from functools import cached_property, partial
from itertools import pairwise

from retinue.codegen.authoring import Api, Name, Operation, Projection, Scheme, Snippet, Tag, quoted
from retinue.codegen.generators.python_client.constants import INFO, OperationConstant, optional, server_of
from retinue.codegen.generators.python_client.methods import AsyncMethod, SyncMethod
from retinue.codegen.generators.python_client.webhooks import Webhooks
from retinue.codegen.generators.python_http.literals import call, mapping, schemes_of, sequence
from retinue.codegen.generators.python_http.publishing import publish_runtime, source
from retinue.codegen.generators.python_http.signatures import (
    credentials_of,
    definition,
    function,
    identifier,
    scheme_key,
)
from retinue.codegen.lang.python import LANGUAGE

# The run-time files, each with the names that the package exports from it.
_RUNTIME = {
    "_calls.py": ("Options",),
    "_errors.py": (
        *("ResponseError", "InvalidResponseError", "GraphQLError", "ApiError", "BadRequestError"),
        *("AuthenticationError", "PermissionDeniedError", "NotFoundError", "ConflictError"),
        *("UnprocessableEntityError", "RateLimitError", "InternalServerError"),
    ),
    "_operations.py": (),
    "_responses.py": ("Result", "download", "open_response", "raw_response", "with_response"),
    "_retries.py": (),
    "_sending.py": (),
    "_sessions.py": (),
    "_transports.py": (),
}
# A client's class uses these names, so no tag's property may have one.
_RESERVED = ("close", "aclose", "cached_property")


class TagApis(Projection[Tag]):
    """The synchronous and asynchronous classes of a tag, preceded by the operations that they share."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Tag) -> str:
        return f"{subject.name.pascal}SyncApi"

    @staticmethod
    def export_path(subject: Tag) -> str:
        return f"client/{subject.name.snake}_api.py"

    def render(self, subject: Tag) -> Snippet:
        self.register("__future__", "annotations")
        self.export(self.export_path(subject), f"{subject.name.pascal}AsyncApi")
        operations = _called(subject)
        blocks = ["\n".join(self.embed(OperationConstant, operation) for operation in operations)]
        for parent, member in (("SyncApi", SyncMethod), ("AsyncApi", AsyncMethod)):
            self.register("client/_sessions.py", parent)
            methods = [self.embed(member, operation) for operation in operations]
            summary = f"The operations under `{subject.item}`."
            blocks.append(definition(f"class {subject.name.pascal}{parent}({parent})", summary, methods))
        return self.language.separator.join(blocks)


class Clients(Projection[Api]):
    """The classes `Client` and `AsyncClient`. It also publishes the run-time files."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "Client"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "client/_clients.py"

    def render(self, subject: Api) -> Snippet:
        publish_runtime(self)
        if any(operation.webhook for operation in subject.operations):
            self.require(Webhooks, subject)
        publish_runtime(self, ["reading", "shapes", "unions"])
        for name, exported in _RUNTIME.items():
            self.publish(f"client/{name}", source(__file__, name), *exported)
        self.export(self.export_path(subject), "AsyncClient", "AsyncCredentials", "Credentials", "SERVERS")
        self.register("__future__", "annotations")
        self.register("_http/encoding.py", "Server")
        self.register("client/_sessions.py", "Access")
        servers = [
            *self.document.servers,
            *(server for operation in _called(subject) for server in operation.servers),
        ]
        variables = dict.fromkeys(name for server in servers for name in server.variables)
        access = call(
            "Access",
            "SERVERS",
            quoted(self.user_agent),
            variables=sequence(list(map(quoted, variables))),
            schemes=schemes_of(self),
            flows=mapping(
                {
                    scheme_key(scheme): call(optional(self, "_oauth", "Flow"), quoted(scheme.token_url))
                    for scheme in self.document.schemes
                    if scheme.token_url
                }
            ),
        )
        listing = sequence([server_of(self, server) for server in self.document.servers]) or "[]"
        note = '"""The first is the default. A client takes any of them as its `base_url`."""'
        credentials = [
            credentials_of(self, partial(self._credential_type, f"{prefix}Token"), f"{prefix}Credentials")
            for prefix in ("", "Async")
        ]
        parents = [self._parent(name, kind) for name in sorted(self._children) for kind in ("Sync", "Async")]
        clients = [*parents, self._client("Client", "Sync"), self._client("AsyncClient", "Async")]
        return self.language.separator.join(
            [f"SERVERS: list[Server] = {listing}\n{note}\n_ACCESS = {access}", *credentials, *clients]
        )

    def _credential_type(self, token: str, scheme: Scheme) -> Snippet:
        if scheme.kind == "basic":
            return "tuple[str, str]"
        self.register("client/_sessions.py", token)
        return f"{token} | {optional(self, '_oauth', 'ClientCredentials')}" if scheme.token_url else token

    def _client(self, name: str, kind: str) -> Snippet:
        self.register("client/_sessions.py", f"{kind}Session")
        groups = sorted({*self._tags, *self._children})
        members = ["_access = _ACCESS", *(self._getter(group, kind, "self") for group in groups)]
        secrets = "AsyncCredentials | Credentials" if kind == "Async" else "Credentials"
        return definition(
            f"class {name}({kind}Session[{secrets}])", f"Calls {self.document.title or 'the API'}.", members
        )

    def _parent(self, name: Name, kind: str) -> Snippet:
        """Return the class of a group that holds others. A method keeps its name from a child that has it."""
        if tag := self._tags.get(name):
            base, methods = self._api(tag, kind), {one.member.snake for one in _called(tag)}
        else:
            self.register("client/_sessions.py", f"{kind}Api")
            base, methods = f"{kind}Api", set()
        children = sorted(child for child in self._children[name] if child.snake not in methods)
        getters = [self._getter(child, kind, "self._session") for child in children]
        return definition(f"class {name.pascal}{kind}Group({base})", f"The group `{name.snake}`.", getters)

    def _getter(self, group: Name, kind: str, session: Snippet) -> Snippet:
        self.register("functools", "cached_property")
        api = f"{group.pascal}{kind}Group" if group in self._children else self._api(self._tags[group], kind)
        getter = function(f"def {group_name(group)}", ["self"], api, f"return {api}({session})")
        return f"@cached_property\n{getter}"

    def _api(self, tag: Tag, kind: str) -> Snippet:
        self.require(TagApis, tag)
        self.register("client.py", "* as _apis")  # the package imports a tag's module on first use
        return f"_apis.{tag.name.pascal}{kind}Api"

    @cached_property
    def _tags(self) -> dict[Name, Tag]:
        return {tag.name: tag for tag in self.subject.tags if _called(tag)}

    @cached_property
    def _children(self) -> dict[Name, set[Name]]:
        children: dict[Name, set[Name]] = {}
        for operation in _called(self.subject):
            for child, parent in pairwise([operation.tag, *operation.parents]):
                children.setdefault(parent, set()).add(child)
        return children


def group_name(group: Name) -> str:
    """Return the name of a client's property for a group."""
    return identifier(group, _RESERVED)


def _called(group: Tag | Api) -> list[Operation]:
    """Return the operations that a client calls. A webhook is a request that the API sends."""
    return [operation for operation in group.operations if not operation.webhook]
