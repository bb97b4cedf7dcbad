"""Finding a host by its name, and the one that the caller is in."""

from retinue.core.panes import TMUX, Host, HostError, Place
from retinue.services.site import Site
from retinue.system.tmux.host import Tmux


def host_named(site: Site, name: str) -> Host:
    if name != TMUX:
        raise HostError("unknown_host", f"There is no host called `{name}`.")
    return Tmux(site.environ)


def locate(site: Site) -> tuple[str, Place] | None:
    """The host and pane that the caller claims to be in."""
    place = Tmux(site.environ).identify(site.environ)
    return (TMUX, place) if place else None
