"""Telling a caller inside a run from a person or a script outside."""

import os
from collections.abc import Mapping

from retinue.core.errors import UsageError
from retinue.core.runs.run import short
from retinue.services.context.app import AppContext
from retinue.system.process_info import inherited_environments
from retinue.system.process_tree import RUN_VARIABLE


def enclosing_run(app: AppContext) -> Mapping[str, str] | None:
    """Return the environment of the run that this process is inside, or None.

    The ancestors' environments count too, so a command cannot escape by clearing its variables. But a command
    may keep a ledger of its own, as a test suite does. So an ancestor's run counts only if it is executing in
    this ledger, or if confinement has made the state folder read-only.
    """
    if app.environ.get(RUN_VARIABLE):
        return app.environ
    for environ in inherited_environments(RUN_VARIABLE):
        run = environ[RUN_VARIABLE]
        is_read_only = app.folders.state.exists() and not os.access(app.folders.state, os.W_OK)
        if is_read_only or (app.reader.has_run(run) and app.reader.is_owned(run)):
            return environ
    return None


def require_outside_run(app: AppContext, action: str) -> None:
    """Refuse a caller that is inside a run. `action` completes the sentence "a run cannot"."""
    if environ := enclosing_run(app):
        message = f"This process is inside run {short(environ[RUN_VARIABLE])}, and a run cannot {action}."
        raise UsageError("inside_run", message, "Ask the user to do it.")


def require_person(app: AppContext, action: str) -> None:
    """Refuse a caller that is inside a run or in a member's pane."""
    from retinue.services.context.identity import is_in_a_members_pane

    require_outside_run(app, action)
    if is_in_a_members_pane(app):
        message = f"This is a member's pane, where an agent could be typing, so it cannot {action}."
        raise UsageError("inside_member", message, "Do it in a terminal that is no member's.")
