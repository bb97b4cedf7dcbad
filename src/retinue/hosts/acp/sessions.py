"""A session is a conversation. Its id is the key of the first run, so the ledger alone remembers it."""

import os
import re
from collections.abc import Callable

from acp import schema

from retinue.core.errors import NotFoundError
from retinue.core.runs.events import RunCreated
from retinue.core.runs.run import Reason, Run, State, short
from retinue.hosts.acp.content import text_block
from retinue.hosts.acp.narration import Narrator, Update
from retinue.hosts.cli.wording import next_step, status
from retinue.services.context.app import AppContext
from retinue.services.history import queries

RESUME, CANCEL = "/resume", "/cancel"
COMMANDS = schema.AvailableCommandsUpdate(
    available_commands=[
        schema.AvailableCommand(name=RESUME[1:], description="Resume this session's unfinished run"),
        schema.AvailableCommand(name=CANCEL[1:], description="Cancel this session's unfinished run"),
    ]
)


def new_id(app: AppContext) -> str:
    """Return a new session id.

    It names the workspace, to tell a session with no run yet from one that belongs elsewhere.
    """
    return f"acp-{app.workspace.id}-{os.urandom(8).hex()}"


def check_id(app: AppContext, session: str) -> None:
    if not re.fullmatch(f"acp-{app.workspace.id}-[0-9a-f]{{16}}", session):
        message = f"There is no session {session!a} in {app.workspace.root}."
        raise NotFoundError("session_not_found", message, "Open it where it began, or start a new one.")


def latest_run(app: AppContext, session: str) -> Run | None:
    """Return the session's last run, which may come from elsewhere, such as `retinue ask --continue`."""
    runs = queries.conversation_with_key(app, session)
    return runs[-1] if runs else None


def replay(app: AppContext, session: str, send: Callable[[Update], None]) -> None:
    for run in queries.conversation_with_key(app, session):
        narrator = Narrator(app, run.id, send)
        for event in queries.events(app, run.id):
            if isinstance(event.fact, RunCreated):
                send(schema.UserMessageChunk(content=text_block(event.fact.prompt)))
            narrator.on_event(event)
        narrator.conclude(run)
        if not run.state.ended:
            narrator.remark(f"{describe_state(run)} {advice(run)}")


def describe_state(run: Run) -> str:
    state = f"Run {short(run.id)} {'' if run.state.ended else 'is '}{status(run.state, run.reason)}."
    return f"{state} {run.detail.removesuffix('.')}." if run.detail else state


def advice(run: Run) -> str:
    """Return what the user can do about a run that gave no answer."""
    if run.state.active:
        return f"Another process executes it. Wait for it to end, or send {CANCEL} to stop it."
    if run.state is State.WAITING:
        if run.reason in (Reason.APPROVAL, Reason.INTERRUPTED):
            return f"Send {RESUME} to resume it, or {CANCEL} to cancel it."
        return f"{next_step(run) or ''} Or send {CANCEL} to cancel it.".lstrip()
    if run.reason is Reason.CONTEXT_OVERFLOW:
        return "Start a new session."
    return "Send a prompt to go on from here."
