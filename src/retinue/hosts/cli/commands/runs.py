"""`retinue runs`. Agents and hooks call it often, so it imports as little as it can."""

from datetime import datetime
from pathlib import Path

import click

from retinue.core.limits import LISTED_RUNS, PRUNED_AFTER_DAYS
from retinue.core.runs.run import Run, State, short
from retinue.core.runs.usage import cost_text
from retinue.core.wording import counted
from retinue.hosts.cli.amounts import Amount
from retinue.hosts.cli.output import emit, emit_json, emit_list, json_option, tell
from retinue.hosts.cli.periods import since_option
from retinue.hosts.cli.wording import age, denials, status_of
from retinue.services.context.app import AppContext
from retinue.services.history import queries


@click.group(invoke_without_command=True)
@click.option("--all", "everywhere", is_flag=True, help="Include every workspace.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=LISTED_RUNS, metavar="N", help="List at most this many."
)
@click.option("--needs-me", is_flag=True, help="Only those that wait for you, as in `retinue report`.")
@click.option(
    "--state",
    "states",
    type=click.Choice([state.value for state in State]),
    multiple=True,
    help="Only those in this state. Repeatable.",
)
@click.option("--agent", "agents", metavar="AGENT", multiple=True, help="Only this agent's. Repeatable.")
@since_option("Leave out those that ended earlier")
@click.option("--grep", metavar="TEXT", help="Only those with this text in the prompt, answer or failure.")
@json_option
@click.pass_context
def runs(
    context: click.Context,
    everywhere: bool,
    limit: int,
    needs_me: bool,
    states: tuple[str, ...],
    agents: tuple[str, ...],
    since: datetime | None,
    grep: str | None,
    as_json: bool,
) -> None:
    """List this workspace's runs, newest first."""
    is_filtered = needs_me or states or agents or since or grep is not None
    if context.invoked_subcommand:
        if is_filtered:  # It would delete more than the user has picked.
            raise click.UsageError(f"`runs {context.invoked_subcommand}` takes no filters.")
        context.default_map = {context.invoked_subcommand: {"as_json": as_json, "everywhere": everywhere}}
        return
    with AppContext(Path()) as app:
        found, is_cut = queries.find_runs(
            app,
            limit,
            everywhere=everywhere,
            needs_me=needs_me,
            states=[State(state) for state in states],
            agents=agents,
            since=since,
            grep=grep,
        )
    heading = ["RUN", "AGENT", "STATE", "STARTED", "COST", "PROMPT"]
    if_empty = 'No runs yet. Try `retinue ask scout "What does this project do?"`.'
    emit_list(found, heading, _row, as_json=as_json, if_empty="No run matches." if is_filtered else if_empty)
    if is_cut:
        tell(f"The list stops at {counted(limit, 'run')}. For older ones, raise --limit.")


def _row(run: Run) -> list[str]:
    state = ", ".join(filter(None, [status_of(run), denials(run.denied_calls)]))
    return [short(run.id), run.agent, state, age(run.created), cost_text(run.usage), run.title]


@runs.command()
@click.option(
    "--older-than",
    "days",
    type=Amount(0, 36500),
    default=PRUNED_AFTER_DAYS,
    metavar="DAYS",
    help=f"Keep newer runs. Default: {PRUNED_AFTER_DAYS}.",
)
@click.option("--all", "everywhere", is_flag=True, help="Include every workspace.")
@click.option(
    "--delete-ignored", is_flag=True, help="Also delete worktrees that hold files which git ignores."
)
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@json_option
def prune(days: float, everywhere: bool, delete_ignored: bool, dry_run: bool, as_json: bool) -> None:
    """Delete old finished runs with their artifacts and merged worktrees, and old caches."""
    from retinue.services.history import pruning

    with AppContext(Path()) as app:
        pruned = pruning.prune(
            app, days, everywhere=everywhere, dry_run=dry_run, delete_ignored=delete_ignored
        )
    if as_json:
        emit_json(pruned)
        return
    counts = {"run": len(pruned.runs), "worktree": len(pruned.worktrees), "cache file": pruned.cache_files}
    if pruned.generations:
        counts["generation"] = pruned.generations
    if not dry_run:
        counts["artifact"] = pruned.artifacts
    listed = ", ".join(counted(number, noun) for noun, number in counts.items())
    emit(f"{'Would remove' if dry_run else 'Removed'} {listed}.")
    for run, why in pruned.kept.items():
        tell(f"Kept run {short(run)}: {why}")
    for branch, submodules in pruned.submodule_branches.items():
        tell(f"Kept {branch} in {', '.join(submodules)}: no other branch there has its commits.")
