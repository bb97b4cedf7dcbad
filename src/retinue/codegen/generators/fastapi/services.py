"""A protocol for each tag, and the function that makes a router of their implementations."""

from retinue.codegen.authoring import Api, Projection, Scheme, Snippet, Tag, quoted
from retinue.codegen.generators.fastapi.methods import INFO, Description, Method, is_secured
from retinue.codegen.generators.python_http.annotations import typing
from retinue.codegen.generators.python_http.literals import call, mapping, schemes_of, sequence
from retinue.codegen.generators.python_http.publishing import publish_runtime, runtime, source
from retinue.codegen.generators.python_http.signatures import credentials_of, definition, function, identifier
from retinue.codegen.lang.python import LANGUAGE

_RUNTIME = (
    "_answers.py",
    "_openapi.py",
    "_requests.py",
    "_routes.py",
    "_routing.py",
    "_security.py",
    "replies.py",
)
_OF_ROUTERS = ("authorize", "max_body_bytes", "build_router")
_DOCSTRING = (
    '''"""The routes of the services that are given. Each may also be a `Depends` that provides it."""'''
)


def _has_callers(tag: Tag) -> bool:
    return any(map(is_secured, tag.operations))


class Service(Projection[Tag]):
    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Tag) -> str:
        return f"{subject.name.pascal}Service"

    @staticmethod
    def export_path(subject: Tag) -> str:
        return f"server/{subject.name.slug}_service.py"

    def render(self, subject: Tag) -> Snippet:
        self.register("__future__", "annotations")
        parent = typing(self, "Protocol")
        if _has_callers(subject):
            self.register("server/_security.py", "Caller_contra")
            parent += "[Caller_contra]"
        methods = [self.embed(Method, one) for one in subject.operations]
        summary = f"The operations under `{subject.item}`, for you to implement."
        routes = "\n".join(self.embed(Description, one) for one in subject.operations)
        protocol = definition(f"class {self.identifier(subject)}({parent})", summary, methods)
        return protocol + self.language.separator + routes


class Router(Projection[Api]):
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
        self.export(self.export_path(subject), "Credentials", "create_app")
        self.export("server/_security.py", "Attempt")
        self.register("fastapi", "APIRouter")
        for name in ("app_factory", "build_router"):
            self.register("server/_routing.py", name)
        app = f"create_app = {call('app_factory', 'create_router', quoted(self.document.title or 'API'))}"
        return self.language.separator.join([credentials_of(self, _secret), self._function(subject), app])

    def _function(self, api: Api) -> Snippet:
        parameters, services, routes = [], {}, []
        for tag in api.tags:
            name, module = identifier(tag.name, _OF_ROUTERS), f"_{tag.name.slug}"
            self.register(Service.export_path(tag), f"* as {module}")
            protocol = f"{module}.{self.require(Service, tag)}{'[Caller]' if _has_callers(tag) else ''}"
            parameters.append(f"{name}: {protocol} | None = None")
            services[tag.item] = name
            routes += [
                (one, f"({quoted(tag.item)}, {module}.{Description.identifier(one)})")
                for one in tag.operations
            ]
        routes.sort(key=lambda route: self.document.wire(route[0]).precedence)
        if is_guarded := any(map(_has_callers, api.tags)):
            for name in ("Authorize", "Caller"):
                self.register("server/_security.py", name)
            parameters.append("authorize: Authorize[Credentials, Caller]")
        parameters.append(f"max_body_bytes: int = {runtime(self, 'limits', 'BODY_BYTES')}")
        building = call(
            "return build_router",
            mapping(services) or "{}",
            sequence([code for _, code in routes]) or "[]",
            "max_body_bytes",
            authorize=is_guarded and "authorize",
            schemes=is_guarded and schemes_of(self),
        )
        return function("def create_router", ["*", *parameters], "APIRouter", f"{_DOCSTRING}\n{building}")


def _secret(scheme: Scheme) -> Snippet:
    return "tuple[str, str]" if scheme.kind == "basic" else "str"
