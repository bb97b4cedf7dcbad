"""Landlock: it closes what mounts leave open, and is all there is where namespaces are refused."""

import os
import stat
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress

from retinue.system.sandbox.kernel import call
from retinue.system.sandbox.layout import Layout, is_under

_WRITE_FILE, _READ_FILE, _TRUNCATE, _CONNECT = 1 << 1, 1 << 2, 1 << 14, 1 << 16
_WRITE = _WRITE_FILE | _TRUNCATE | sum(1 << bit for bit in range(4, 14))
_OF_FILES = _WRITE_FILE | _READ_FILE | _TRUNCATE | _CONNECT
_ABSTRACT_SOCKETS_AND_SIGNALS = 3
# The versions that brought truncation, without which writes are not confined; scopes; and sockets by path
_USABLE, _SCOPES, _SOCKETS = 3, 6, 9
_DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "tty", "ptmx", "pts", "shm"))


def version() -> int:
    """Zero where there is none to use."""
    with suppress(OSError):
        if (found := call("landlock_create_ruleset", 0, 0, 1)) >= _USABLE:
            return found
    return 0


def restrict(layout: Layout, *, alone: bool) -> None:
    """`alone`, it also hides files. It can take nothing out of a writable folder."""
    known = version()
    handled = _WRITE | (_READ_FILE if alone else 0) | (_CONNECT if known >= _SOCKETS else 0)
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if known >= _SCOPES else 0
    rules = call("landlock_create_ruleset", struct.pack("=3Q", handled, 0, scopes), 24, 0)
    for path in layout.writable:
        _allow(rules, path, handled)
    for path in (*_DEVICES, *(() if alone else layout.scratch)):
        _allow(rules, path, _WRITE)
    if alone:
        hidden = [path for path in layout.hidden if not is_under(path, layout.writable)]
        shown = [path for path in layout.read_only if is_under(path, hidden)]
        for path in (*_all_but(hidden, "/"), *shown):
            _allow(rules, path, _READ_FILE)
    call("landlock_restrict_self", rules, 0)


def _all_but(hidden: Collection[str], path: str) -> Iterator[str]:
    if not (inside := [each for each in hidden if is_under(each, [path])]):
        yield path
    elif path not in inside:
        with suppress(OSError):
            for name in os.listdir(path):
                yield from _all_but(inside, os.path.join(path, name))


def _allow(rules: int, path: str, rights: int) -> None:
    with suppress(OSError):
        place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            rights &= -1 if stat.S_ISDIR(os.fstat(place).st_mode) else _OF_FILES
            call("landlock_add_rule", rules, 1, struct.pack("=Qi", rights, place), 0)
        finally:
            os.close(place)
