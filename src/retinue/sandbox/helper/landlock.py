"""Landlock's rules on sockets and signals, which neither mounts nor file permissions cover."""

import os
import struct

from retinue.sandbox.helper.kernel import call

TRUNCATION, PORTS, SCOPES, SOCKETS = 3, 4, 6, 9
"""The versions of Landlock that brought rules on truncation, TCP ports, scopes and sockets with a path."""

_MOVE, _CONNECT = 1 << 13, 1 << 16
_ABSTRACT_SOCKETS_AND_SIGNALS = 3


def version() -> int:
    """Return the kernel's version of Landlock, or 0 if it has none."""
    try:
        return call("landlock_create_ruleset", 0, 0, 1)
    except OSError:
        return 0


def restrict_scope() -> None:
    """Keep this process and its children from the abstract sockets and the processes of all others."""
    if version() >= SCOPES:
        _enforce(_ruleset(0, _ABSTRACT_SOCKETS_AND_SIGNALS))


def restrict_sockets(writable: list[str]) -> None:
    """Let this process connect only to its own Unix sockets, and to those in the writable paths."""
    if version() >= SOCKETS:
        rules = _ruleset(_CONNECT | _MOVE, 0)
        _allow(rules, "/", _MOVE)  # Any rule on files would otherwise forbid moves between folders.
        for path in writable:
            _allow(rules, path, _CONNECT)
        _enforce(rules)


def _ruleset(rights: int, scopes: int) -> int:
    return call("landlock_create_ruleset", struct.pack("=3Q", rights, 0, scopes), 24, 0)


def _allow(rules: int, path: str, rights: int) -> None:
    if os.path.exists(path):
        place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        call("landlock_add_rule", rules, 1, struct.pack("=Qi", rights, place), 0)
        os.close(place)


def _enforce(rules: int) -> None:
    call("landlock_restrict_self", rules, 0)
    os.close(rules)
