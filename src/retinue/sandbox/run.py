"""The sandboxes of one run."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from retinue.core.ports.sandbox import SandboxError, SandboxRequest
from retinue.sandbox.scope import SandboxScope

if TYPE_CHECKING:
    from retinue.sandbox.live import LiveSandbox


class RunSandboxes:
    """The implementation of `Sandboxes`. A run that starts no process imports no more than this."""

    def __init__(self, scope: SandboxScope) -> None:
        self._scope = scope
        self._opened: list[LiveSandbox] = []

    @cached_property
    def commands(self) -> "LiveSandbox":
        return self.open(SandboxRequest())

    @cached_property
    def read_only(self) -> "LiveSandbox":
        return self.open(SandboxRequest(is_read_only=True))

    async def has_mounts(self) -> bool:
        with suppress(SandboxError):
            await self.read_only.start()
            return not (self.read_only.unconfined or self.read_only.namespace_refusal)
        return False

    def open(self, request: SandboxRequest) -> "LiveSandbox":
        from retinue.sandbox.live import LiveSandbox

        self._opened.append(LiveSandbox(self._scope, request))
        return self._opened[-1]

    def elsewhere(self, root: Path, worktree: Path, folder: Path) -> "RunSandboxes":
        """Return sandboxes with the same authority in another worktree. `folder` has its private files."""
        return RunSandboxes(
            replace(self._scope, root=root, worktree=worktree, private_git=folder, folder=folder)
        )

    def reveal(self, name: str) -> None:
        """Unmask a secret file of the workspace that an approved call names, and hide its values instead."""
        from retinue.sandbox.files.redaction import read_settings, secret_values

        path = os.path.realpath(self._scope.root / name)
        self._scope.revealed.add(path)
        self._scope.secrets.add(secret_values(read_settings(path) or "", os.path.basename(path)))

    async def close(self) -> None:
        for sandbox in self._opened:
            await sandbox.close()
