"""`retinue show` and `retinue watch`."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from retinue.core.errors import RetinueError, UsageError
from retinue.core.runs.events import CallStarted, Event, StepStarted, event_json
from retinue.core.runs.run import PANE, PLAN, Run, short
from retinue.core.wording import abridged, counted
from retinue.hosts.cli.display.outcome import exit_code, run_fields
from retinue.hosts.cli.display.timeline import Timeline
from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.hosts.cli.wording import next_step, run_summary, status_of, usage_summary
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.history.queries import RunTree
from retinue.services.runs.watching import follow
from retinue.system.terminal import visible, visible_line

_LISTED_DENIALS = 10
_PAYERS: dict[str | None, str] = {"key": ", billed to a key", "login": ", on a login", "free": ", free"}


@click.command()
@click.argument("reference", metavar="RUN")
@click.option("--patch", is_flag=True, help="Print only its changes, for `git apply`.")
@click.option(
    "--step", type=int, metavar="STEP", help="With --patch, only the changes on that line of its timeline."
)
@json_option
def show(reference: str, patch: bool, step: int | None, as_json: bool) -> None:
    """Show a run: its state, usage, tree, timeline and answer, and what it changed."""
    with AppContext(Path()) as app:
        run = app.find_run(reference)
        if patch or step is not None:
            _emit_patch(app, run, step, as_json)
            return
        if as_json:
            fields = _tree_fields(app, queries.tree(app, run))
            if run.worktree:
                fields["diff"] = _diff(app, run) or ""
            emit_json(fields)
            return
        reported = queries.latest_report(app, run)
        summary = [*_summary(app, run), ("next", next_step(run))]
        emit(visible("".join(f"{name:<10} {value}\n" for name, value in summary if value)))
        tree = queries.tree(app, _top_of(app, run))
        if tree.children:
            emit(visible("\n".join([*_tree_lines(tree), ""])))
        timeline, may_have_changes = Timeline(), bool(run.worktree or tree.children)
        for event in queries.events(app, run.id):
            _emit_line(timeline, run, event)
            may_have_changes |= isinstance(event.fact, CallStarted | StepStarted)
        if output := reported.text if reported else run.output:
            emit("\n" + visible(output))
        diff = _diff(app, run) if may_have_changes else ""
        if diff or (run.worktree and diff is not None):
            emit("\n" + visible(diff.removesuffix("\n") or "Nothing has changed in its worktree."))


@click.command()
@click.argument("reference", metavar="RUN")
@click.option(
    "--after", type=click.IntRange(0, 10**15), default=0, metavar="N", help="Skip the first N events."
)
@json_option
def watch(reference: str, after: int, as_json: bool) -> int:
    """Replay a run's events and follow it until it ends or parks.

    Ctrl-C stops the watching, not the run.
    """

    with AppContext(Path()) as app:
        run, timeline = app.find_run(reference), Timeline()

        async def emit_events() -> None:
            async for event in follow(app, run.id, after, reads=False):
                if as_json:
                    emit_json(event_json(event))
                else:
                    _emit_line(timeline, run, event)

        with suppress(KeyboardInterrupt):
            asyncio.run(emit_events())
        run = queries.get_run(app, run.id)
        if not run.state.ended:
            tell(f"Run {short(run.id)} is {status_of(run)}. {next_step(run)}")
        return exit_code(run)


def _top_of(app: AppContext, run: Run) -> Run:
    """Return the root of a run's tree, or its task if that is one of a plan's many."""
    while run.parent and (parent := queries.get_run(app, run.parent)).kind != PLAN:
        run = parent
    return run


def _summary(app: AppContext, run: Run) -> Iterator[tuple[str, object]]:
    yield "run", run.id
    if run.kind == PANE:
        yield "agent", f"{run.agent}, a member of the team"
    else:
        yield "agent", f"{run.agent} (definition {short(run.definition)}) on {run.model}"
    yield "model", run.real_model and run.real_model + _PAYERS.get(run.payer, "")
    if run.is_remote and run.worktree:
        yield "workspace", f"{run.url} at {short(run.worktree.base)}"
    else:
        yield "workspace", app.workspace_of(run).root
    yield "host", run.host
    if run.conversation != run.id:
        yield "continues", f"conversation {short(run.conversation)}"
    if run.worktree and not run.is_remote:
        yield "worktree", f"{run.worktree.path} on {run.worktree.branch}"
    if run.parent:
        yield "parent", short(run.parent)
    yield "started", run.created.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    yield "state", status_of(run) + (f" ({run.detail})" if run.detail else "")
    yield "usage", usage_summary(run.usage).removeprefix("usage ")
    if run.denied_calls:
        listed = [f"{short(each)}  {visible_line(text)}" for each, text in queries.denials(app, run)]
        lines = [counted(run.denied_calls, "call"), *abridged(listed, _LISTED_DENIALS)]
        yield "denied", f"\n{'':<11}".join(lines)


def _emit_patch(app: AppContext, run: Run, step: int | None, as_json: bool) -> None:
    from retinue.services.history.diffs import is_patch_behind, readable, step_patches, worktree_patch

    if as_json:
        raise UsageError("bad_usage", "A patch cannot be printed as JSON.", "Leave `--json` out.")
    worktree = run.worktree if step is None else None
    patches = [worktree_patch(app, run)] if worktree else step_patches(app, run, step, is_whole=True)
    if sys.stdout.isatty():
        emit(visible("".join(map(readable, patches))))
    else:
        click.echo(b"".join(patches), nl=False)
    if worktree and is_patch_behind(app, run):
        tell(f"The host {run.host} may have later changes than these, on {worktree.branch}.")
    if any(b"[hidden: " in patch for patch in patches):
        where = f"The branch {worktree.branch}" if worktree else "The file"
        tell(f"A secret's value reads [hidden: NAME] here. {where} has the real text.")


def _diff(app: AppContext, run: Run) -> str | None:
    from retinue.services.history.diffs import readable, step_patches, worktree_diff

    try:
        return worktree_diff(app, run) if run.worktree else "\n".join(map(readable, step_patches(app, run)))
    except RetinueError as error:
        tell(f"The diff cannot be shown. {error}")
        return None


def _tree_fields(app: AppContext, tree: RunTree) -> dict[str, Any]:
    """Return a run's JSON with its descendants'. Without any, it is exactly what `ask` prints."""
    fields = run_fields(tree.run, queries.latest_report(app, tree.run))
    if tree.children:
        fields["children"] = [_tree_fields(app, child) for child in tree.children]
    return fields


def _tree_lines(tree: RunTree, branch: str = "", trunk: str = "") -> Iterator[str]:
    run = tree.run
    yield f"{branch}{short(run.id)}  {run.agent}  {run_summary(run).replace(' (', '  (', 1)}"
    for child in tree.children:
        fork, below = ("└─ ", "   ") if child is tree.children[-1] else ("├─ ", "│  ")
        yield from _tree_lines(child, trunk + fork, trunk + below)


def _emit_line(timeline: Timeline, run: Run, event: Event) -> None:
    if line := timeline.describe(event.fact):
        emit(f"{event.seq:>4} {max(0, (event.at - run.created).total_seconds()):>7.1f}s  {line}")
