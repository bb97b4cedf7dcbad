"""`retinue api`: one request and one answer, for programs in any language."""

from collections.abc import Callable
from itertools import islice
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec
from msgspec import Meta, Struct

from retinue.core.errors import UsageError, suggest
from retinue.core.limits import API_ITEMS, API_WAIT_SECONDS, LISTED_RUNS
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Run
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.history.task_reports import report_field

VERSION = 1
_Shape = TypeVar("_Shape")
_Limit = Annotated[int, Meta(ge=1, le=API_ITEMS)]
_Position = Annotated[int, Meta(ge=0, le=10**15)]


class _Params(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class _Request(_Params, frozen=True, kw_only=True):
    version: int
    method: str
    params: dict[str, Any] = {}


class CursorParams(_Params, frozen=True, kw_only=True):
    after: _Position = 0
    wait_seconds: Annotated[float, Meta(ge=0, le=API_WAIT_SECONDS)] = 0


class ListParams(_Params, frozen=True, kw_only=True):
    limit: _Limit = LISTED_RUNS
    before: str | None = None
    all: bool = False


class RunParams(_Params, frozen=True, kw_only=True):
    run: str


class EventsParams(RunParams, frozen=True, kw_only=True):
    after: _Position = 0
    limit: _Limit = API_ITEMS


class DispatchParams(_Params, frozen=True, kw_only=True):
    agent: str
    prompt: str
    key: str | None = None
    continues: str | None = None
    model: str | None = None
    fallback: str | None = None
    budget: Budget = Budget()
    unattended: bool = False
    queue: bool = False


def answer(app: AppContext, content: bytes) -> object:
    try:
        data = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        hint = f'Send one object, such as {{"version": {VERSION}, "method": "capabilities"}}.'
        raise UsageError(
            "bad_request", f"The request is not a JSON object in UTF-8: {error}.", hint
        ) from None
    # The version is checked first, since another version may have other fields.
    if data.get("version") != VERSION:
        message = f"The request has `version` {data.get('version')!r:.40}, and this Retinue speaks {VERSION}."
        raise UsageError("unknown_version", message, "Send that, or upgrade Retinue.")
    request = _checked(data, _Request, "The request")
    if not (method := _METHODS.get(request.method)):
        raise UsageError(
            "unknown_method", f"There is no method `{request.method}`.", suggest(request.method, _METHODS)
        )
    return method(app, _checked(request.params, get_type_hints(method)["params"], "`params`"))


def _checked(data: object, shape: type[_Shape], what: str) -> _Shape:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise UsageError(
            "bad_request", f"{what} is not valid: {error}.", "See the method `capabilities`."
        ) from None


def _capabilities(app: AppContext, params: _Params) -> object:
    from importlib.metadata import version

    return {
        "retinue": version("retinue"),
        "versions": [VERSION],
        "workspace": app.workspace.id,
        "methods": {
            name: msgspec.json.schema(get_type_hints(each)["params"]) for name, each in _METHODS.items()
        },
    }


def _cursor(app: AppContext, params: CursorParams) -> object:
    if params.wait_seconds:
        import asyncio

        asyncio.run(queries.wait_for_change(app, params.after, params.wait_seconds))
    return {"cursor": queries.cursor(app)}


def _list_runs(app: AppContext, params: ListParams) -> object:
    """List a page of runs. The cursor is read first, so that it covers no write that the page lacks."""
    cursor = queries.cursor(app)
    workspaces = list(queries.workspaces(app)) if params.all else [app.workspace.id]
    before = app.find_run(params.before) if params.before else None
    runs, following = queries.page_of_runs(app, workspaces, params.limit, before)
    return {"runs": runs, "next": following, "cursor": cursor}


def _get_run(app: AppContext, params: RunParams) -> object:
    run = app.find_run(params.run)
    return msgspec.to_builtins(run) | report_field(app, run)


def _events(app: AppContext, params: EventsParams) -> object:

    from retinue.core.runs.events import event_json

    events = queries.events(app, app.find_run(params.run).id, params.after)
    return [event_json(event) for event in islice(events, params.limit)]


def _list_members(app: AppContext, params: _Params) -> object:
    from retinue.services.team.board import member_statuses

    return member_statuses(app)


def _dispatch(app: AppContext, params: DispatchParams) -> Run:
    """Start a run as `ask --detach` does, but with no way to allow a capability."""
    from retinue.services.admission.request import RunRequest
    from retinue.services.context.callers import enclosing_run
    from retinue.services.runs.execution.process import detach
    from retinue.services.runs.lifecycle import admit, submit

    if enclosing := enclosing_run(app):
        from retinue.services.runs.execution.callback.client import Ask, ask_from_inside

        if params.key or params.model or params.queue:
            raise UsageError(
                "inside_run", "Inside a run this starts a child, with no `key`, `model` or `queue`."
            )
        child = Ask(
            agent=params.agent,
            prompt=params.prompt,
            continues=params.continues,
            budget=params.budget,
            wait_seconds=0,
        )
        return ask_from_inside(enclosing, child)
    earlier = app.find_run(params.continues) if params.continues is not None else None
    request = RunRequest(
        agent=params.agent,
        model=params.model,
        fallback=params.fallback,
        budget=params.budget,
        unattended=params.unattended,
        continues=earlier,
        queue=params.queue,
    )
    return detach(app, submit(app, admit(app, request), params.prompt, key=params.key))


_METHODS: dict[str, Callable[[AppContext, Any], object]] = {
    "capabilities": _capabilities,
    "cursor": _cursor,
    "runs.list": _list_runs,
    "runs.get": _get_run,
    "runs.events": _events,
    "members.list": _list_members,
    "dispatch": _dispatch,
}
