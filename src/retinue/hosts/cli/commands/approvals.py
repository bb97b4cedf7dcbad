"""`retinue approvals`, `approve` and `deny`."""

import sys
from pathlib import Path

import click

from retinue.core.errors import UsageError
from retinue.core.permissions.approvals import Approval, Scope, Verdict
from retinue.core.runs.run import State, short
from retinue.hosts.cli.display.outcome import NOT_FINISHED
from retinue.hosts.cli.output import emit, emit_json, json_option, tell
from retinue.hosts.cli.prompts import ask_yes_no, describe
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run, require_person
from retinue.services.history import queries
from retinue.system.terminal import is_interactive, visible_line


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Include every workspace.")
@json_option
def approvals(everywhere: bool, as_json: bool) -> None:
    """Show the calls that wait for your approval."""
    with AppContext(Path()) as app:
        pending = queries.approvals(app, everywhere=everywhere)
        if as_json:
            emit_json(pending)
            return
        for approval in pending:
            run = queries.get_run(app, approval.run)
            emit(visible_line(f"{short(approval.id)}  run {short(run.id)} of {run.agent}: {run.title}"))
            emit(describe(approval, colour=sys.stdout.isatty()))
            emit(visible_line(f"Rule for --conversation or --always: {approval.rule or 'none'}") + "\n")
    tell(
        "Decide with `retinue approve ID` or `retinue deny ID`." if pending else "Nothing waits for approval."
    )


@click.command()
@click.argument("reference", metavar="ID")
@click.option("--once", "scope", flag_value="once", default=True, help="Allow only this call (the default).")
@click.option(
    "--conversation", "scope", flag_value="conversation", help="Also allow its rule in this conversation."
)
@click.option(
    "--always", "scope", flag_value="workspace", help="Also allow its rule in this workspace from now on."
)
@json_option
def approve(reference: str, scope: Scope, as_json: bool) -> int:
    """Approve a waiting call, and resume its run.

    It works only from a terminal. Given `last` or a run's id, it shows the call and asks.
    """
    with AppContext(Path()) as app:
        require_person(app, "approve a call")
    if not is_interactive():
        hint = "Run it on a terminal. A script can allow things beforehand, with `--allow` or a rule."
        raise UsageError("no_terminal", "Only a person can approve, and standard input is no terminal.", hint)
    return _decide(reference, Verdict(approved=True, scope=scope), as_json)


@click.command()
@click.argument("reference", metavar="ID")
@click.option("-m", "--message", help="Tell the model why, or what to do instead.")
@json_option
def deny(reference: str, message: str | None, as_json: bool) -> int:
    """Deny a waiting call, and resume its run.

    ID is the approval's or the run's.
    """
    return _decide(reference, Verdict(approved=False, message=message), as_json)


def _confirmed(approval: Approval) -> bool:
    click.echo(describe(approval, colour=True), err=True)
    return ask_yes_no("Allow?")


def _decide(reference: str, verdict: Verdict, as_json: bool) -> int:
    from retinue.hosts.cli.running.foreground import follow_and_approve, run_foreground
    from retinue.services.runs.interface import ClaimedRun
    from retinue.services.runs.lifecycle import decide

    with AppContext(Path()) as app:
        require_outside_run(app, "approve or deny a call")
        approval = queries.find_approval(app, reference)
        # By now, `last` or a run's id may refer to a call that the person has never seen.
        if verdict.approved and not approval.id.startswith(reference.lower()) and not _confirmed(approval):
            tell("Left undecided.")
            return NOT_FINISHED
        root = queries.get_run(app, approval.run).root
        after = queries.last_seqs(app, [root])[root]
        submitted = decide(app, approval, verdict)
        rule = ""
        if approval.rule and verdict.scope != "once":
            rule = f", and `{approval.rule}` for this {verdict.scope}"
        tell(visible_line(f"{'Approved' if verdict.approved else 'Denied'}: {approval.effect.summary}{rule}"))
        if isinstance(submitted, ClaimedRun) or submitted.queued:
            return run_foreground(app, submitted, as_json=as_json)
        run_id = short(submitted.id)
        if queries.get_run(app, approval.run).state is State.QUEUED:
            if as_json:
                emit_json(submitted)
            tell(f"The process of run {run_id} does not respond. It will go on as soon as it does.")
            return NOT_FINISHED
        tell(f"Run {run_id} goes on in its own process.")
        return follow_and_approve(app, submitted.id, after, as_json=as_json)
