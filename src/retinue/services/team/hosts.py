"""Looks up a pane host by name, and finds the host that the caller is in."""

from retinue.core.team.panes import TMUX, HostError, PaneAddress, PaneHost
from retinue.services.context.app import AppContext
from retinue.system.tmux.host import Tmux


def host_named(app: AppContext, name: str) -> PaneHost:
    if name == TMUX:
        return Tmux(app.environ)
    from retinue.services.team.host_programs import approved_host

    return approved_host(app, name)


def locate(app: AppContext) -> tuple[str, PaneAddress] | None:
    """Return the host and pane that the caller claims to be in.

    One host's failure is raised only if no other host claims the caller.
    """
    if place := Tmux(app.environ).identify(app.environ):
        return TMUX, place
    from retinue.services.team.host_programs import approved_names, host_environment

    failures = []
    for name in approved_names(app):
        try:
            if place := host_named(app, name).identify(host_environment(app)):
                return name, place
        except HostError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return None
