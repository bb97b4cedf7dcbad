"""Finding a provider's seating. The settings are read only for one that is not built in."""

from retinue.core.errors import UsageError, suggest
from retinue.core.team.adapter import Seating
from retinue.drivers.pane.adapters import SEATED, seating_of
from retinue.services.context.app import Site


def seating_for(site: Site, provider: str) -> Seating:
    if provider in SEATED:
        return seating_of(provider)
    from retinue.drivers.pane.declared import DeclaredSeating

    declared = {name: each.pane for name, each in site.config.providers.items() if each.pane}
    if provider not in declared:
        hint = suggest(provider, [*SEATED, *declared])
        raise UsageError("unsupported", f"`{provider}` cannot be launched in a pane.", hint)
    return DeclaredSeating(declared[provider])
