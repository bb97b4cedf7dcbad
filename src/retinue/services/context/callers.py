"""Telling a caller inside a run from a person or a script outside."""

import os
from collections.abc import Mapping

from retinue.core.errors import UsageError
from retinue.core.runs.run import short
from retinue.services.context.app import AppContext
from retinue.system.process_info import inherited_environments
from retinue.system.process_tree import RUN_VARIABLE


def enclosing_run(app: AppContext) -> Mapping[str, str] | None:
    """The variables of the run that this process is inside.

    Clearing them does not get a command out, since those of its ancestors count as well. But a command may
    keep a ledger of its own, as a test suite does, so an ancestor's run must be going on in this one,
    unless confinement has closed it.
    """
    if app.environ.get(RUN_VARIABLE):
        return app.environ
    for environ in inherited_environments(RUN_VARIABLE):
        run = environ[RUN_VARIABLE]
        is_closed = app.folders.state.exists() and not os.access(app.folders.state, os.W_OK)
        if is_closed or (app.reader.knows(run) and app.reader.is_owned(run)):
            return environ
    return None


def require_outsider(app: AppContext, act: str) -> None:
    if environ := enclosing_run(app):
        message = f"This process is inside run {short(environ[RUN_VARIABLE])}, and a run cannot {act}."
        raise UsageError("inside_run", message, "Ask the user to do it.")


def require_person(app: AppContext, act: str) -> None:
    """Neither a run nor a member's agent."""
    from retinue.services.context.identity import is_in_a_members_pane

    require_outsider(app, act)
    if is_in_a_members_pane(app):
        message = f"This is a member's pane, where an agent could be typing, so it cannot {act}."
        raise UsageError("inside_member", message, "Do it in a terminal that is no member's.")
