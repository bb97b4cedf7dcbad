"""Confinement where there are no namespaces, through nono: Landlock on Linux, and Seatbelt on macOS."""

import os
import stat
import sys

import nono_py

from retinue.sandbox.helper.isolation import Isolation
from retinue.sandbox.helper.protocol import WRITE, Mounts

_MODES = {False: nono_py.AccessMode.READ, True: nono_py.AccessMode.READ_WRITE}


class LibraryIsolation(Isolation):
    def __init__(self, *, shares_network: bool) -> None:
        """Raise `OSError` if this system cannot enforce the rules."""
        self._shares_network = shares_network
        self._ports: list[int] = []
        self._grants: Mounts = {}
        if sys.platform == "linux":
            _restrict_linux(shares_network)
        elif not nono_py.is_supported():
            raise OSError(0, nono_py.support_info().details)

    def set_up(self, mounts: Mounts, ports: list[int], temporary_bytes: int, processes: int) -> list[int]:
        self._ports = ports
        return []

    def guard(self, guards: Mounts) -> None:
        """Take the paths that the next process may read or write. Those that run keep what they had."""
        self._grants = guards

    def confine_child(self) -> None:
        capabilities = nono_py.CapabilitySet()
        for path, (kind, _) in self._grants.items():
            # A link that a command has put there would open what it leads to.
            if os.path.exists(path) and not stat.S_ISLNK(mode := os.lstat(path).st_mode):
                allow = capabilities.allow_path if stat.S_ISDIR(mode) else capabilities.allow_file
                allow(path, _MODES[kind == WRITE])
        if not self._shares_network:
            capabilities.block_network()
            for port in self._ports:
                capabilities.allow_localhost_port(port)
        if sys.platform != "linux":
            nono_py.apply(capabilities)
            return
        from retinue.sandbox.helper import identity, landlock

        landlock.restrict(0, [path for path, (kind, _) in self._grants.items() if kind == WRITE])
        nono_py.apply_landlock(capabilities)
        identity.drop_capabilities(in_namespace=False)


def _restrict_linux(shares_network: bool) -> None:
    from retinue.sandbox.helper import identity, landlock, sockets

    found, needed = landlock.version(), landlock.TRUNCATION if shares_network else landlock.PORTS
    if found < needed:
        raise OSError(
            0, f"it has Landlock {found}, and {needed} is needed" if found else "it has no Landlock"
        )
    sockets.supervise(loopback_only=not shares_network, unix=found >= landlock.SOCKETS)
    identity.forbid_new_privileges(in_namespace=False)
    landlock.restrict(landlock.ABSTRACT_SOCKETS | landlock.SIGNALS)
