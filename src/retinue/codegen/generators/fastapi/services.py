"""A protocol for each tag, and the function that builds a router from their implementations."""

from retinue.codegen.authoring import Api, Projection, Scheme, Snippet, Tag, quoted
from retinue.codegen.generators.fastapi.methods import INFO, RouteConstant, ServiceMethod, is_secured
from retinue.codegen.generators.pydantic import PydanticModel
from retinue.codegen.generators.python_http.annotations import typing
from retinue.codegen.generators.python_http.literals import call, mapping, schemes_of, sequence
from retinue.codegen.generators.python_http.publishing import publish_runtime, runtime, source
from retinue.codegen.generators.python_http.signatures import credentials_of, definition, function, identifier
from retinue.codegen.lang.python import LANGUAGE

_RUNTIME = (
    "_answers.py",
    "_openapi.py",
    "_declared.py",
    "_requests.py",
    "_routes.py",
    "_routing.py",
    "_security.py",
    "replies.py",
)
# `create_router` uses these names, so no tag's parameter may have one.
_RESERVED = ("authorize", "max_body_bytes", "build_router")
_DOCSTRING = (
    '''"""The routes of the services that are given. Each may also be a `Depends` that provides it."""'''
)


def _has_security(tag: Tag) -> bool:
    return any(map(is_secured, tag.operations))


class Service(Projection[Tag]):
    """The protocol of a tag, followed by the routes of its operations."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Tag) -> str:
        return f"{subject.name.pascal}Service"

    @staticmethod
    def export_path(subject: Tag) -> str:
        return f"server/{subject.name.snake}_service.py"

    def render(self, subject: Tag) -> Snippet:
        self.register("__future__", "annotations")
        parent = typing(self, "Protocol")
        if _has_security(subject):
            self.register("server/_security.py", "Caller_contra")
            parent += "[Caller_contra]"
        methods = [self.embed(ServiceMethod, operation) for operation in subject.operations]
        summary = f"The operations under `{subject.item}`, for you to implement."
        routes = "\n".join(self.embed(RouteConstant, operation) for operation in subject.operations)
        protocol = definition(f"class {self.identifier(subject)}({parent})", summary, methods)
        return protocol + self.language.separator + routes


class Router(Projection[Api]):
    """The functions `create_router` and `create_app`. It also publishes the run-time files."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "create_router"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "server/_router.py"

    def render(self, subject: Api) -> Snippet:
        publish_runtime(self)
        for name in _RUNTIME:
            self.publish(f"server/{name}", source(__file__, name))
        # A reply that is declared as a parent may be any of its subtypes.
        places = (at for _, selected in self.document.subtypes.values() for at in selected.values())
        for at in dict.fromkeys(places):
            if at in self.document.models:
                self.require(PydanticModel, self.document.models[at])
        self.export(self.export_path(subject), "Credentials", "create_app")
        self.export("server/_security.py", "Attempt")
        self.register("fastapi", "APIRouter")
        for name in ("app_factory", "build_router"):
            self.register("server/_routing.py", name)
        app = f"create_app = {call('app_factory', 'create_router', quoted(self.document.title or 'API'))}"
        return self.language.separator.join(
            [credentials_of(self, _credential_type), self._create_router(subject), app]
        )

    def _create_router(self, api: Api) -> Snippet:
        parameters = []
        services = {}
        routes = []
        for tag in api.tags:
            name = identifier(tag.name, _RESERVED)
            module = f"_{tag.name.snake}"
            self.register(Service.export_path(tag), f"* as {module}")
            protocol = f"{module}.{self.require(Service, tag)}{'[Caller]' if _has_security(tag) else ''}"
            parameters.append(f"{name}: {protocol} | None = None")
            services[tag.item] = name
            routes += [
                (operation, f"({quoted(tag.item)}, {module}.{RouteConstant.identifier(operation)})")
                for operation in tag.operations
            ]
        routes.sort(key=lambda route: self.document.wire(route[0]).precedence)
        has_security = any(map(_has_security, api.tags))
        if has_security:
            for name in ("Authorize", "Caller"):
                self.register("server/_security.py", name)
            parameters.append("authorize: Authorize[Credentials, Caller]")
        parameters.append(f"max_body_bytes: int = {runtime(self, 'limits', 'BODY_BYTES')}")
        body = call(
            "return build_router",
            mapping(services) or "{}",
            sequence([code for _, code in routes]) or "[]",
            "max_body_bytes",
            authorize="authorize" if has_security else "",
            schemes=schemes_of(self) if has_security else "",
        )
        return function("def create_router", ["*", *parameters], "APIRouter", f"{_DOCSTRING}\n{body}")


def _credential_type(scheme: Scheme) -> Snippet:
    return "tuple[str, str]" if scheme.kind == "basic" else "str"
