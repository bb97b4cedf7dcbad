"""Encrypting the content of secret files, with a key that never leaves the state folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.core.permissions.secret_files import is_secret
from retinue.services.context.app import AppContext
from retinue.system.files import current_digest, sync_folder, write_atomically
from retinue.system.folders import KEY_FILE

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

_VERSION = b"\1"


class Sealer:
    """Equal content gives equal bytes, so a file that is stored twice takes its room once."""

    def __init__(self, app: AppContext) -> None:
        self._secrets = app.secrets
        self._path = app.folders.state / KEY_FILE

    def fingerprint(self) -> str | None:
        """Return what tells the key from another, if there is one. Restoring a backup may replace it."""
        return current_digest(self._path)

    def is_needed(self, path: bytes, content: bytes) -> bool:
        return is_secret(os.fsdecode(path)) or self._secrets.are_in(content)

    def seal(self, content: bytes) -> bytes:
        if not self._path.exists():
            _create_key(self._path)
        return self._cipher.encrypt(_VERSION + content, None)

    def unseal(self, sealed: bytes) -> bytes | None:
        """Return the content, or None if this host does not have its key."""
        from cryptography.exceptions import InvalidTag

        with suppress(InvalidTag, FileNotFoundError, ValueError):
            return self._cipher.decrypt(sealed, None).removeprefix(_VERSION)
        return None

    @property
    def _cipher(self) -> "AESSIV":
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        return AESSIV(self._path.read_bytes())


def _create_key(path: Path) -> None:
    draft = path.with_name(f".retinue-{os.urandom(8).hex()}.tmp")
    write_atomically(draft, os.urandom(32), new_mode=0o600)
    try:
        with suppress(FileExistsError):  # Another process was first.
            os.link(draft, path)
    finally:
        draft.unlink()
    sync_folder(path.parent)
