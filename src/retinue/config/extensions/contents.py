"""What the enabled extensions add to Retinue."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.config.extensions.store import Store
from retinue.core.errors import RetinueError
from retinue.core.settings.extensions import OWN

if TYPE_CHECKING:
    from retinue.config.user import UserConfig
    from retinue.services.context.app import AppContext


def skill_folders(app: "AppContext") -> list[Path]:
    store = Store(app.folders)
    intact = (each for each in store.enabled() if each.manifest.skills and not store.refusal(each))
    return [store.folder(each) / skill for each in intact for skill in each.manifest.skills]


def skill_refusals(app: "AppContext") -> list[RetinueError]:
    """Why the skills of some extensions are left out."""
    store = Store(app.folders)
    return [refusal for each in store.enabled() if each.manifest.skills and (refusal := store.refusal(each))]


def program_folders(app: "AppContext") -> list[Path]:
    store = Store(app.folders)
    intact = (each for each in store.enabled() if each.manifest.programs and not store.refusal(each))
    return [store.folder(each) / each.manifest.programs for each in intact]


def extended(app: "AppContext", config: "UserConfig") -> "UserConfig":
    """With their servers and providers. The user's own table of the same name wins."""
    store = Store(app.folders)
    servers, providers = {}, {}
    for extension in (each for each in store.enabled() if each.manifest.mcp or each.manifest.providers):
        located = partial(_located, store.folder(extension), store.refusal(extension))
        for name, server in extension.manifest.mcp.items():
            servers[name] = replace(server, command=located(server.command))
        for name, provider in extension.manifest.providers.items():
            pane = provider.pane and replace(provider.pane, command=located(provider.pane.command))
            providers[name] = replace(provider, command=located(provider.command), pane=pane)
    return replace(config, mcp=servers | config.mcp, providers=providers | config.providers)


def _located(folder: Path, refusal: RetinueError | None, words: Sequence[str]) -> tuple[str, ...]:
    """What is refused keeps its name, so that its secrets stay hidden and whoever starts it learns why."""
    if refusal and words:
        return ("/bin/sh", "-c", f'printf "%s\\n" "$0" >&2; exit {refusal.exit_code}', str(refusal))
    return tuple(str(folder / word) if word.startswith(OWN) else word for word in words)
