"""Shell completion for arguments. It only reads, and suggests nothing when it meets an error."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from retinue.core.errors import RetinueError
from retinue.core.limits import LISTED_RUNS
from retinue.core.permissions.effects import Capability
from retinue.core.runs.run import short
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.history.costs import GROUPS
from retinue.system.terminal import visible_line

_Completer = Callable[[AppContext], Iterable[tuple[str, str]]]


def add_completion(command: click.Command, path: str) -> None:
    for parameter in command.params:
        name = parameter.name or ""
        keys = (f"{path} {name}", f"{path.split()[0]} {name}", name, (parameter.metavar or "").strip("[]"))
        if completer := next((_COMPLETERS[key] for key in keys if key in _COMPLETERS), None):
            parameter.shell_complete = partial(_complete, completer)  # type: ignore[method-assign]
        elif name in _PATH_PARAMETERS:
            parameter.shell_complete = _files  # type: ignore[method-assign]


def _complete(completer: _Completer, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    """Return the matches that are plain words.

    A repository chooses its agents' names, and bash would put one on the command line unquoted.
    """
    try:
        with AppContext(Path()) as app:
            found = [
                (word, description) for word, description in completer(app) if word.startswith(incomplete)
            ]
    except (RetinueError, OSError):
        return []
    plain = [
        (word, description)
        for word, description in found
        if all(each.isalnum() or each in "-_." for each in word)
    ]
    return [CompletionItem(word, help=visible_line(description) or None) for word, description in plain]


def _files(ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(incomplete, type="file")]


def _agents(app: AppContext) -> Iterable[tuple[str, str]]:
    from retinue.services.admission.agents import AgentRegistry

    agents = AgentRegistry(app, app.workspace)
    return ((name, agents.describe(name)) for name in sorted(agents.files))


def _runs(app: AppContext) -> Iterable[tuple[str, str]]:
    runs = queries.list_runs(app, LISTED_RUNS)
    return [*((short(run.id), f"{run.agent}, {run.state}: {run.title}") for run in runs), ("last", "")]


def _approvals(app: AppContext) -> Iterable[tuple[str, str]]:
    return ((short(one.id), one.effect.summary) for one in queries.approvals(app))


def _members(app: AppContext) -> Iterable[tuple[str, str]]:
    return ((member.name, member.role) for member in queries.members(app))


def _providers(app: AppContext) -> Iterable[tuple[str, str]]:
    return ((name, profile.title) for name, profile in app.providers.items() if profile.is_external)


def _generators(app: AppContext) -> Iterable[tuple[str, str]]:
    from retinue.services.codegen.generators import list_generators

    return ((entry.name, entry.description) for entry in list_generators(app))


_PATH_PARAMETERS = ("schema", "schemas", "output", "place", "old", "new")
# A key is a command with a parameter, a parameter alone, or a parameter's metavar.
_COMPLETERS: dict[str, _Completer] = {
    **dict.fromkeys(["agent", "AGENT", "agents name", "agents names"], _agents),
    **dict.fromkeys(["approve reference", "deny reference"], _approvals),
    **dict.fromkeys(["provider", "providers names"], _providers),
    **dict.fromkeys(["generators", "generators clone name", "generators diff name"], _generators),
    **{
        f"team {verb} name": _members
        for verb in ("resume", "set", "rename", "remove", "mark-idle", "peek", "focus")
    },
    "RUN": _runs,
    "since": lambda _: ((word, "") for word in ("12h", "7d", "today", "yesterday")),
    "cost by": lambda _: ((name, "") for name in GROUPS),
    "allow": lambda _: ((capability.value, "") for capability in Capability),
}
