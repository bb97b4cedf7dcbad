"""What the enabled extensions add to Retinue."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.core.extensions import OWN
from retinue.services.extensions.store import Store

if TYPE_CHECKING:
    from retinue.config.user import UserConfig
    from retinue.services.site import Site


def skill_folders(site: "Site") -> list[Path]:
    store = Store(site.folders)
    named = (store.folder(each) / skill for each in store.enabled() for skill in each.manifest.skills)
    return [folder for folder in named if (folder / "SKILL.md").is_file()]


def commands(site: "Site") -> dict[str, Path]:
    store = Store(site.folders)
    return {
        name: store.folder(each) / command.program
        for each in store.enabled()
        for name, command in each.manifest.commands.items()
    }


def program_folders(site: "Site") -> list[Path]:
    store = Store(site.folders)
    return [store.folder(each) / each.manifest.programs for each in store.enabled() if each.manifest.programs]


def extended(site: "Site", config: "UserConfig") -> "UserConfig":
    """With their servers and providers. The user's own table of the same name wins."""
    store = Store(site.folders)
    servers, providers = {}, {}
    for extension in store.enabled():
        folder = store.folder(extension)
        for name, server in extension.manifest.mcp.items():
            servers[name] = replace(server, command=_located(server.command, folder))
        for name, provider in extension.manifest.providers.items():
            pane = provider.pane and replace(provider.pane, command=_located(provider.pane.command, folder))
            providers[name] = replace(provider, command=_located(provider.command, folder), pane=pane)
    return replace(config, mcp=servers | config.mcp, providers=providers | config.providers)


def _located(words: Sequence[str], folder: Path) -> tuple[str, ...]:
    return tuple(str(folder / word) if word.startswith(OWN) else word for word in words)
