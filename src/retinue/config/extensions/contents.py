"""What the enabled extensions add to Retinue."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.config.extensions.store import Store
from retinue.core.errors import RetinueError
from retinue.core.settings.extensions import OWN_FILE_PREFIX
from retinue.system.folders import Folders

if TYPE_CHECKING:
    from retinue.config.user import UserConfig


def skill_folders(folders: Folders) -> list[Path]:
    store = Store(folders)
    intact = (each for each in store.enabled() if each.manifest.skills and not store.refusal(each))
    return [store.folder(each) / skill for each in intact for skill in each.manifest.skills]


def skill_refusals(folders: Folders) -> list[RetinueError]:
    """Return an error for each extension whose skills are left out because its files have changed."""
    store = Store(folders)
    return [refusal for each in store.enabled() if each.manifest.skills and (refusal := store.refusal(each))]


def program_folders(folders: Folders) -> list[Path]:
    store = Store(folders)
    intact = (each for each in store.enabled() if each.manifest.programs and not store.refusal(each))
    return [store.folder(each) / each.manifest.programs for each in intact]


def with_extensions(folders: Folders, config: "UserConfig") -> "UserConfig":
    """Return `config` with the extensions' servers and providers. A user's table of the same name wins."""
    store = Store(folders)
    servers, providers = {}, {}
    for extension in (each for each in store.enabled() if each.manifest.mcp or each.manifest.providers):
        resolve = partial(_resolve_command, store.folder(extension), store.refusal(extension))
        for name, server in extension.manifest.mcp.items():
            servers[name] = replace(server, command=resolve(server.command))
        for name, provider in extension.manifest.providers.items():
            pane = provider.pane
            if pane:
                pane = replace(pane, command=resolve(pane.command))
            providers[name] = replace(provider, command=resolve(provider.command), pane=pane)
    return replace(config, mcp=servers | config.mcp, providers=providers | config.providers)


def _resolve_command(folder: Path, refusal: RetinueError | None, words: Sequence[str]) -> tuple[str, ...]:
    """Resolve a command's paths inside the extension's folder.

    A refused extension's command is replaced with one that prints the refusal. The server or provider stays
    configured, so that its secrets stay hidden and starting it explains the failure.
    """
    if refusal and words:
        return ("/bin/sh", "-c", f'printf "%s\\n" "$0" >&2; exit {refusal.exit_code}', str(refusal))
    return tuple(str(folder / word) if word.startswith(OWN_FILE_PREFIX) else word for word in words)
