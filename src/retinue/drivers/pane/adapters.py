"""The providers whose programs can sit in a pane. A hook imports only the one that it serves."""

from importlib import import_module
from typing import cast

from retinue.core.errors import UsageError, suggest
from retinue.core.team.adapter import Seating

SEATED = ("claude", "codex", "gemini", "opencode")


def seating_of(provider: str) -> Seating:
    if provider not in SEATED:
        raise UsageError(
            "unsupported", f"`{provider}` cannot be launched in a pane.", suggest(provider, SEATED)
        )
    return cast(Seating, import_module(f"retinue.drivers.{provider}.pane"))
