"""The installed extensions. Each has a record, and writing that is what installs or changes it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from retinue.config.extensions.files import changes
from retinue.core.digests import digest_of
from retinue.core.errors import ConflictError, NotFoundError, StorageError
from retinue.core.settings.extensions import ExtensionManifest
from retinue.system.folders import Folders


class Installed(Struct, frozen=True):
    manifest: ExtensionManifest
    source: str
    copy: str
    """The name of its folder, which each installation has anew."""
    files: dict[str, str]
    """Each one's SHA-256 when it was installed."""
    stamp: str
    """Of its folder then."""
    enabled: bool = True
    approved: str | None = None
    """The hash for which its hooks were enabled."""

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def sha256(self) -> str:
        return digest_of(self.files)

    @property
    def is_hooked(self) -> bool:
        return self.enabled and self.approved == self.sha256


class Store:
    def __init__(self, folders: Folders) -> None:
        self.root = folders.extensions
        self.copies = self.root / "copies"

    def names(self) -> list[str]:
        """None for a confined command, which cannot see the folder."""
        try:
            return sorted(name[:-5] for name in os.listdir(self.root) if name.endswith(".json"))
        except OSError:
            return []

    def require(self, name: str) -> None:
        if name not in self.names():
            message = f"No extension `{name[:100]}` is installed."
            raise NotFoundError("extension_not_found", message, "See `retinue extensions list`.")

    def read(self, name: str) -> Installed:
        try:
            return msgspec.json.decode(self.record(name).read_bytes(), type=Installed)
        except (OSError, ValueError) as error:
            hint = f"Install it again, or run `retinue extensions remove {name}`."
            raise StorageError("extension_damaged", f"{self.record(name)} cannot be read.", hint) from error

    def readable(self) -> Iterator[Installed]:
        """A damaged record breaks no command. `list` and `doctor` report it."""
        for name in self.names():
            with suppress(StorageError):
                yield self.read(name)

    def enabled(self) -> list[Installed]:
        return [each for each in self.readable() if each.enabled]

    def refusal(self, extension: Installed) -> ConflictError | None:
        """Why nothing of it may be used, if its files have changed."""
        if not (changed := changes(self.folder(extension), extension.files, extension.stamp)):
            return None
        message = f"The extension `{extension.name}` is not as it was installed: {changed}."
        hint = f"Run `retinue extensions install` on {extension.source} again, or remove it."
        return ConflictError("extension_changed", message, hint)

    def record(self, name: str) -> Path:
        return self.root / f"{name}.json"

    def folder(self, extension: Installed) -> Path:
        return self.copies / extension.copy

    def data(self, name: str) -> Path:
        return self.root / "data" / name

    def failures(self, name: str) -> Path:
        """It has a file for each hook whose latest call failed."""
        return self.root / "failures" / name
