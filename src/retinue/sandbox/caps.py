"""A sandbox's caps on memory, processes and temporary space."""

import os
import re

from retinue.core.permissions.policy import SandboxSettings
from retinue.core.ports.sandbox import SandboxError
from retinue.sandbox import limits

_FULL = re.compile(r"no space left on device|\bENOSPC", re.I)
_NO_PROCESSES = re.compile(
    r"cannot fork|fork: |can't start new thread|resource temporarily unavailable", re.I
)


class Caps:
    def __init__(self, settings: SandboxSettings) -> None:
        machine_mb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
        self._settings = settings
        self.memory_mb = settings.memory_mb or int(machine_mb * limits.MEMORY_SHARE)
        self.temporary_mb = settings.temporary_mb or int(machine_mb * limits.TEMPORARY_SHARE)
        self.processes = settings.processes or limits.PROCESSES

    def require_unset(self) -> None:
        """Refuse a cap that the user has set, where none can be enforced."""
        for key in ("memory_mb", "temporary_mb", "processes"):
            if getattr(self._settings, key):
                raise SandboxError(
                    f"`{key}` cannot be enforced without namespaces. Remove it from config.toml."
                )

    def reached_in(self, output: str) -> tuple[str, str, int] | None:
        """Return the cap that a command's errors point to: a sentence on it, its key and its value."""
        if _FULL.search(output):
            cause = f"The sandbox's /tmp, home folder and caches hold {self.temporary_mb:,} MB in all."
            return cause, "temporary_mb", self.temporary_mb
        if _NO_PROCESSES.search(output):
            return (
                f"The sandbox allows {self.processes:,} processes and threads.",
                "processes",
                self.processes,
            )
        return None
