"""Looks up a provider's pane adapter. The settings are read only if the provider is not built in."""

from retinue.core.errors import UsageError, suggest
from retinue.core.team.adapter import PaneAdapter
from retinue.drivers.pane.adapters import PANE_PROVIDERS, built_in_adapter
from retinue.services.context.app import AppContext


def adapter_for(app: AppContext, provider: str) -> PaneAdapter:
    if provider in PANE_PROVIDERS:
        return built_in_adapter(provider)
    from retinue.drivers.pane.declared import DeclaredPaneAdapter

    declared = {name: each.pane for name, each in app.config.providers.items() if each.pane}
    if provider not in declared:
        hint = suggest(provider, [*PANE_PROVIDERS, *declared])
        raise UsageError("unsupported", f"`{provider}` cannot be launched in a pane.", hint)
    return DeclaredPaneAdapter(declared[provider])
