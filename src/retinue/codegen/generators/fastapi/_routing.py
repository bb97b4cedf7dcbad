"""Joins routes and services in a router."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, ParamSpec
from urllib.parse import unquote, unquote_plus

from fastapi import (
    APIRouter,
    Depends,
    FastAPI,
    HTTPException,
    Request,
    Response,
    params,
)
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.routing import Match
from starlette.types import Scope

from ..python_http.runtime.encoding import PLACEHOLDER, Scheme
from ._answers import write_response
from ._openapi import Documentation, security_notes
from ._requests import pairs_at, read_arguments
from ._routes import Route
from ._security import identify, invoke

P = ParamSpec("P")

# The escapes that mean something else than their character: delimiters, braces, the dot and the percent sign
_MEANINGFUL = re.compile("(%(?:2[13-9A-CEF]|3[ABDF]|40|5[BD]|7[BD]))", re.IGNORECASE)
_ESCAPED_PARAMETERS = "escaped_path_params"


class _EscapedRoute(APIRoute):
    """Matches before delimiters are unescaped, so that `a%2Fb` is one segment."""

    selectors: ClassVar[Sequence[tuple[str, str, str | None]]] = ()

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        raw = (scope.get("raw_path") or b"").partition(b"?")[0].decode(errors="replace")
        if "%" in raw or "%" in scope["path"]:
            is_original = unquote(raw) == scope["path"]  # middleware may have rewritten it
            scope = {**scope, "path": _normalized(raw) if is_original else scope["path"].replace("%", "%25")}
        match, found = super().matches(scope)
        if match is Match.NONE:
            return match, found
        if not all(_is_selected(Request(scope), *selector) for selector in self.selectors):
            return Match.NONE, {}
        escaped = found["path_params"]
        plain = {name: unquote(one) if isinstance(one, str) else one for name, one in escaped.items()}
        return match, {**found, "path_params": plain, _ESCAPED_PARAMETERS: escaped}


def _is_selected(request: Request, place: str, name: str, value: str | None) -> bool:
    if place == "header":
        sent = request.headers.getlist(name)
    else:
        sent = [unquote_plus(text) for key, text in pairs_at(request, place) if key == name]
    return bool(sent) if value is None else value in sent


def _route_class(route: Route) -> type[APIRoute]:
    """Return a class that holds the route's selectors, since FastAPI may rebuild a route from its class."""
    if not route.selectors:
        return _EscapedRoute
    return type("_SelectedRoute", (_EscapedRoute,), {"selectors": route.selectors})


def _convertor(pattern: str) -> str:
    """Register a convertor for a parameter that spans segments, and return its name."""
    name = f"segments_{pattern.encode().hex()}"
    register_url_convertor(name, type("_Segments", (PathConvertor,), {"regex": f"(?s:{pattern})"})())
    return name


def build_router(
    services: Mapping[str, Any],
    routes: Sequence[tuple[str, Route]],
    max_body_bytes: int,
    authorize: Any = None,
    schemes: Mapping[str, Scheme] | None = None,
) -> APIRouter:
    """Return a router for `routes`, which are (tag, route) pairs in the order in which to match them."""
    if schemes and not (callable(authorize) or isinstance(authorize, params.Depends)):
        raise TypeError("`authorize` must be a function, since the API has operations with `security`.")
    for tag, service in services.items():
        if isinstance(service, type):
            raise TypeError(f"The service for `{tag}` is a class. Give an instance, or `Depends` of it.")
    router = APIRouter()
    for tag, route in routes:
        if services[tag] is not None:
            path, names = _template(route)
            router.add_api_route(
                path,
                _endpoint(route, names, services[tag], max_body_bytes, authorize, schemes or {}),
                methods=[route.method],
                name=route.name,
                operation_id=route.name,
                tags=[tag],
                summary=route.summary or None,
                deprecated=route.deprecated,
                status_code=route.usual_status,
                response_model=None,
                response_class=Response,
                dependencies=security_notes(route, schemes or {}),
                openapi_extra=Documentation(route),
                route_class_override=_route_class(route),
            )
    return router


def app_factory(create_router: Callable[P, APIRouter], title: str) -> Callable[P, FastAPI]:
    def create_app(*values: P.args, **named: P.kwargs) -> FastAPI:
        """Create an application that serves only what `create_router` returns for the same arguments."""
        app = FastAPI(title=title)
        app.include_router(create_router(*values, **named))
        return app

    return create_app


def _endpoint(
    route: Route,
    names: Mapping[str, str],
    service: Any,
    most_bytes: int,
    authorize: Any,
    schemes: Mapping[str, Scheme],
) -> Callable[..., Any]:
    keys = {(scheme.place, scheme.parameter) for scheme in schemes.values()}
    keys |= {(place, name) for place, name, _ in route.selectors}

    async def find_caller(request: Request, check: Annotated[Any, _provider(authorize)]) -> Any:
        return await identify(request, route, schemes, check)

    # Dependencies run in this order, so a service is created only after authorization.
    async def endpoint(
        request: Request,
        shared: Response,
        caller: Annotated[Any, Depends(find_caller) if route.security else _provider(None)],
        implementation: Annotated[Any, _provider(service)],
    ) -> Response:
        method = getattr(implementation, route.name, None)
        if method is None or getattr(method, "__module__", "").startswith(f"{__package__}."):
            raise HTTPException(501, f"`{route.name}` is not implemented.")
        in_path = {
            names[key]: text for key, text in request.scope[_ESCAPED_PARAMETERS].items() if key in names
        }
        arguments = await read_arguments(request, route, in_path, keys, most_bytes)
        answer = await invoke(method, **arguments, **({"caller": caller} if route.security else {}))
        response = write_response(route, answer, request.headers.get("accept", "*/*"), arguments)
        response.raw_headers += shared.raw_headers  # the headers that dependencies have set
        return response

    return endpoint


def _provider(given: Any) -> Any:
    async def constant() -> Any:
        return given

    return given if isinstance(given, params.Depends) else Depends(constant)


def _template(route: Route) -> tuple[str, dict[str, str]]:
    """Return the path in Starlette's syntax, and the parameter's name for each of its placeholders."""
    arguments = {slot.name: name for name, slot in route.parameters.items() if slot.place == "path"}
    pieces, names = PLACEHOLDER.split(route.path), {}
    for index, piece in enumerate(pieces):
        if index % 2:
            key = (
                arguments[piece]
                if arguments[piece].isascii() and arguments[piece] not in names
                else f"_{index}"
            )
            pattern = route.parameters[arguments[piece]].pattern
            names[key], pieces[index] = piece, f"{{{key}:{_convertor(pattern)}}}" if pattern else f"{{{key}}}"
        else:
            pieces[index] = _normalized(piece)
    return "".join(pieces), names


def _normalized(path: str) -> str:
    """Unescape a path, apart from the escapes in `_MEANINGFUL`."""
    pieces = enumerate(_MEANINGFUL.split(path))
    return "".join(one.upper() if index % 2 else unquote(one).replace("%", "%25") for index, one in pieces)
