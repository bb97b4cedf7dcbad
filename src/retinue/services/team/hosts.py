"""Finding a host by its name, and the one that the caller is in."""

from retinue.core.team.panes import TMUX, Host, HostError, Place
from retinue.services.context.app import Site
from retinue.system.tmux.host import Tmux


def host_named(site: Site, name: str) -> Host:
    if name == TMUX:
        return Tmux(site.environ)
    from retinue.services.team.host_programs import approved_host

    return approved_host(site, name)


def locate(site: Site) -> tuple[str, Place] | None:
    """The host and pane that the caller claims to be in. One host's failure matters if no other claims it."""
    if place := Tmux(site.environ).identify(site.environ):
        return TMUX, place
    from retinue.services.team.host_programs import approved_names, environment_of_hosts

    failures = []
    for name in approved_names(site):
        try:
            if place := host_named(site, name).identify(environment_of_hosts(site)):
                return name, place
        except HostError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return None
