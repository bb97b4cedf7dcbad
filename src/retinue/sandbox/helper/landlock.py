"""Landlock's rules on sockets and signals, which neither mounts nor file permissions cover."""

import os
import struct

from retinue.sandbox.helper.kernel import call

TRUNCATION, PORTS, SCOPES, SOCKETS = 3, 4, 6, 9
"""The versions of Landlock that brought rules on truncation, TCP ports, scopes and sockets with a path."""

ABSTRACT_SOCKETS, SIGNALS = 1, 2
_MOVE, _CONNECT = 1 << 13, 1 << 16


def version() -> int:
    """Return the kernel's version of Landlock, or 0 if it has none."""
    try:
        return call("landlock_create_ruleset", 0, 0, 1)
    except OSError:
        return 0


def restrict(scopes: int, socket_folders: list[str] | None = None) -> None:
    """Restrict this process and its children, as far as the kernel can. They can then make no mount.

    `scopes` keep them from the abstract sockets or the processes of others. With `socket_folders`, they
    can connect to no other Unix socket that has a path.
    """
    found = version()
    scopes = scopes if found >= SCOPES else 0
    connect = _CONNECT if socket_folders is not None and found >= SOCKETS else 0
    if not (scopes or connect):
        return
    rules = call("landlock_create_ruleset", struct.pack("=3Q", connect | _MOVE, 0, scopes), 24, 0)
    _allow(rules, "/", _MOVE)  # A ruleset that does not allow moves between folders forbids them.
    for path in (socket_folders or []) if connect else []:
        _allow(rules, path, _CONNECT)
    call("landlock_restrict_self", rules, 0)
    os.close(rules)


def _allow(rules: int, path: str, rights: int) -> None:
    if os.path.exists(path):
        place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        call("landlock_add_rule", rules, 1, struct.pack("=Qi", rights, place), 0)
        os.close(place)
