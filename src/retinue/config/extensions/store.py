"""The installed extensions. Writing an extension's record is what installs or changes it."""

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
    """The record of an installed extension."""

    manifest: ExtensionManifest
    source: str
    copy: str
    """The name of the extension's folder, which is new for each installation."""
    files: dict[str, str]
    """The SHA-256 of each file when it was installed."""
    stamp: str
    """The digest of the files' metadata when they were installed."""
    enabled: bool = True
    approved: str | None = None
    """The value of `sha256` for which the user enabled the hooks."""

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def sha256(self) -> str:
        return digest_of(self.files)

    @property
    def is_hooked(self) -> bool:
        """Whether the extension is enabled and its hooks are approved for these files."""
        return self.enabled and self.approved == self.sha256


class Store:
    def __init__(self, folders: Folders) -> None:
        self.root = folders.extensions
        self.copies = self.root / "copies"

    def names(self) -> list[str]:
        """Return the installed names. The list is empty for a confined command, which cannot see them."""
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
        """Yield the records that can be read. `list` and `doctor` report the damaged ones."""
        for name in self.names():
            with suppress(StorageError):
                yield self.read(name)

    def enabled(self) -> list[Installed]:
        return [each for each in self.readable() if each.enabled]

    def refusal(self, extension: Installed) -> ConflictError | None:
        """Return the error that bars an extension whose files have changed, or None if they have not."""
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
        """Return the folder that has a file for each hook whose latest call failed."""
        return self.root / "failures" / name
