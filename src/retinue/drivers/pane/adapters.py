"""The providers whose programs can run in a pane. A hook imports only the one that it serves."""

from importlib import import_module
from typing import cast

from retinue.core.errors import UsageError, suggest
from retinue.core.team.adapter import PaneAdapter

PANE_PROVIDERS = ("claude", "codex", "gemini", "opencode")


def built_in_adapter(provider: str) -> PaneAdapter:
    if provider not in PANE_PROVIDERS:
        raise UsageError(
            "unsupported", f"`{provider}` cannot be launched in a pane.", suggest(provider, PANE_PROVIDERS)
        )
    return cast(PaneAdapter, import_module(f"retinue.drivers.{provider}.pane"))
