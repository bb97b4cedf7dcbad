"""Reading a plan: a folder of Markdown files, one for each task."""

import os
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from retinue.config.agents import refuse_stray_keys, split_front_matter
from retinue.config.repository import check_argv
from retinue.config.source import Source, retyping_hint
from retinue.core.errors import RetinueError, UsageError, suggest
from retinue.core.limits import PROMPT_BYTES
from retinue.core.runs.budget import DEFAULT_BUDGET, Budget
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.tasks import limits
from retinue.services.tasks.spec import PlanEntry, PlannedTask, TaskOptions, entry_digest

_SUFFIXES = (".md", ".markdown")
_NOT_A_TASK = "readme"


class TaskFrontMatter(Struct, frozen=True, forbid_unknown_fields=True):
    agent: str | tuple[str, ...] | None = None
    review: str | None = None
    after: str | tuple[str, ...] = ()
    check: str | tuple[str, ...] = ()
    attempts: Annotated[int, Meta(ge=1, le=limits.MOST_ATTEMPTS)] | None = None
    budget: Budget | Annotated[float, Meta(gt=0, le=1e15)] = Budget()
    """A number is the cost."""


def read_plan(
    app: AppContext, folder: Path, options: TaskOptions, flags: RunRequest
) -> tuple[PlannedTask, ...]:
    """Return a plan's tasks, each after those that it needs. `options` and `flags` are the plan's own."""
    sources = _sources(folder)
    agents = AgentRegistry(app, app.workspace, with_team=False)
    tasks = {name: _read_task(app, name, sources, options, flags, agents) for name in sources}
    order = TopologicalSorter({name: task.after for name, task in tasks.items()})
    try:
        order.prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        raise sources[circle[0]].error(
            ["after"], f"these wait for each other: {' > '.join(circle)}."
        ) from None
    ordered, places = [], {name: number for number, name in enumerate(sources)}
    while ready := sorted(order.get_ready(), key=places.__getitem__):
        ordered += ready
        order.done(*ready)
    return tuple(tasks[name] for name in ordered)


def _sources(folder: Path) -> dict[str, Source]:
    if not folder.is_dir():
        raise UsageError("bad_usage", f"{folder} is not a folder.", "A plan is a folder of Markdown files.")
    # Hidden files, and what editors leave behind, are not tasks.
    paths = [path for path in folder.iterdir() if not path.name.startswith((".", "#", "~$"))]
    sources: dict[str, Source] = {}
    for path in sorted(paths, key=_by_numbers):
        if path.name.lower().endswith(".md.txt"):
            raise UsageError("bad_settings", f"{path} is not read.", f"Name it {path.stem}.")
        if path.suffix.lower() not in _SUFFIXES or path.stem.lower() == _NOT_A_TASK:
            continue
        if not path.stem.isprintable() or path.stem in sources:
            raise UsageError(
                "bad_settings", f"The name of {str(path)!a} is taken, or not plain text.", "Rename it."
            )
        if len(sources) == limits.PLANNED_TASKS:
            raise UsageError("bad_usage", f"{folder} has over {limits.PLANNED_TASKS} tasks.", "Split it.")
        sources[path.stem] = Source.read(path)
    if not sources:
        raise UsageError("bad_usage", f"{folder} has no tasks.", "Write each in a Markdown file there.")
    return sources


def _by_numbers(path: Path) -> list[str]:
    """Return a key that sorts `2` before `10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.stem)]


def _read_task(
    app: AppContext,
    name: str,
    sources: dict[str, Source],
    options: TaskOptions,
    flags: RunRequest,
    agents: AgentRegistry,
) -> PlannedTask:
    source = sources[name]
    matter, prompt = _parse(source)
    author = ",".join(_words(matter.agent)) if matter.agent else options.agent
    options = replace(
        options,
        agent=author,
        best_of=None if matter.agent else options.best_of,
        review=matter.review or options.review,
        checks=(*options.checks, *_checks(source, matter)),
        attempts=matter.attempts or options.attempts,
    )
    for key, names in (("agent", _words(matter.agent or ())), ("review", filter(None, [matter.review]))):
        for agent in names:
            try:
                agents.find(agent)
            except RetinueError as error:
                raise source.error([key], error.message, error.hint) from None
    if len(_words(matter.agent or ())) > limits.CANDIDATES:
        raise source.error(["agent"], f"there can be {limits.CANDIDATES} candidates at most.")
    place = os.path.relpath(os.path.realpath(source.path.parent), app.workspace.root)
    return PlannedTask(
        name=name,
        prompt=prompt,
        entry=PlanEntry(f"{place}/{name}", entry_digest(source.text)),
        options=options,
        after=tuple(dict.fromkeys(_earlier(source, matter, sources))),
        model=None if matter.agent and author != flags.agent else flags.model,
        budget=_budget(app, matter, flags.budget),
    )


def _parse(source: Source) -> tuple[TaskFrontMatter, str]:
    data, prompt = split_front_matter(source)
    if data is None:
        refuse_stray_keys(source, TaskFrontMatter.__struct_fields__)
    if not prompt or len(prompt.encode()) > PROMPT_BYTES:
        problem = f"the task is over {PROMPT_BYTES:,} bytes." if prompt else "there is no task."
        raise source.error_at(
            source.text.count("\n") + 1 if not prompt else 1, problem, "Write what is to be done."
        )
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if value is not None}
        if "after" in data:  # YAML reads the name of `01.md` as a number.
            names = data["after"] if isinstance(data["after"], list) else [data["after"]]
            data["after"] = [str(each) if type(each) is int else each for each in names]
    return source.convert({} if data is None else data, TaskFrontMatter), prompt


def _words(value: str | tuple[str, ...]) -> list[str]:
    listed = [value] if isinstance(value, str) else value
    return [word.strip() for each in listed for word in each.split(",")]


def _checks(source: Source, matter: TaskFrontMatter) -> tuple[str, ...]:
    commands = (matter.check,) if isinstance(matter.check, str) else matter.check
    for command in commands:
        try:
            check_argv(command)
        except ValueError as error:
            raise source.error(
                ["check"], f"{error}.", "For a shell: check: sh -c 'cd web && npm test'"
            ) from None
        if hint := retyping_hint(command):
            raise source.error(["check"], "this would not be split as it seems to be.", hint)
    return commands


def _earlier(source: Source, matter: TaskFrontMatter, sources: dict[str, Source]) -> list[str]:
    spellings = {str(int(name)): name for name in sources if name.isdecimal()}
    spellings |= {spelling: name for name, each in sources.items() for spelling in (each.path.name, name)}
    given = [matter.after] if isinstance(matter.after, str) else matter.after
    names = [word for each in given for word in ([each] if each in spellings else _words(each))]
    for name in names:
        if name not in spellings:
            raise source.error(
                ["after"], f"there is no task `{name}`.", retyping_hint(name) or suggest(name, sources)
            )
    return [spellings[name] for name in names]


def _budget(app: AppContext, matter: TaskFrontMatter, flags: Budget) -> Budget:
    """Return a task's own budget. A file can spend no more than the user's settings and flags allow."""
    own = matter.budget if isinstance(matter.budget, Budget) else Budget(cost=matter.budget)
    spending = Budget(tokens=DEFAULT_BUDGET.tokens, cost=DEFAULT_BUDGET.cost)
    ceiling = spending.overridden_by(app.config.budget.of_run).overridden_by(flags)
    return replace(flags, cost=None).overridden_by(own.capped_by(ceiling))
