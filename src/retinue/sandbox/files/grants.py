"""A sandbox's mounts as permissions on the real files, for a system that has no mounts to give.

A permission on a folder covers all that is in it. So a folder with something guarded inside is granted
entry by entry, and nothing can be created in the folder itself.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from retinue.sandbox.helper.protocol import (
    COPY,
    HIDE,
    LINK,
    PRIVATE,
    READ,
    TEXT,
    WRITE,
    Mounts,
    above,
    kind_at,
)

_SYSTEM: Mounts = {
    "/proc": (READ, ""),
    **{f"/dev/{name}": (WRITE, "") for name in ("null", "zero", "full", "random", "urandom", "tty", "shm")},
}
_STAND_INS = (PRIVATE, COPY)
_SYSTEM_SETTINGS = {"GIT_CONFIG_SYSTEM": "/etc/gitconfig", "PIP_CONFIG_FILE": "/etc/pip.conf"}


def make_stand_ins(folder: str, mounts: Mounts) -> None:
    """Fill `folder` with an empty stand-in for each private folder, with links to what is shown in it."""
    for path, (kind, detail) in sorted(mounts.items()):
        outer = kind_at(os.path.dirname(path), mounts)
        if kind in (*_STAND_INS, TEXT) or (outer in _STAND_INS and kind != HIDE):
            with suppress(FileExistsError):
                # A path under one of these links is a real one, and is left alone.
                if os.path.realpath(folder + os.path.dirname(path)).startswith(folder):
                    _make_stand_in(folder + path, path, kind, detail)


def _make_stand_in(place: str, path: str, kind: str, detail: str | bytes) -> None:
    is_empty = kind in _STAND_INS and not detail
    os.makedirs(place if is_empty else os.path.dirname(place), exist_ok=True)
    if kind == TEXT:
        with open(place, "xb") as file:
            file.write(os.fsencode(detail))
    elif not is_empty:
        os.symlink(os.path.realpath(path) if kind == LINK else os.fsdecode(detail) or path, place)


def with_stand_ins(folder: str, mounts: Mounts, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment, with each path of a private folder leading to its stand-in instead."""
    redacted = {name: path for name, path in _SYSTEM_SETTINGS.items() if kind_at(path, mounts) == TEXT}
    moved = {
        name: folder + real
        for name, value in {**redacted, **environment}.items()
        if os.path.isabs(value) and os.pathsep not in value
        if kind_at(real := os.path.realpath(value), mounts) in (*_STAND_INS, TEXT)
    }
    return {**environment, **moved}


def grants_for(folder: str, mounts: Mounts) -> Mounts:
    """Return the real paths that may be read or written. `folder` holds the stand-ins."""
    grants = _SYSTEM | {folder: (WRITE, "")}
    for kind, kept in ((READ, (READ, WRITE)), (WRITE, (WRITE,))):
        closed = {
            path
            for path, (other, detail) in mounts.items()
            if other not in (*kept, LINK) or (detail and other in kept)
        }
        around = {outer for path in closed for outer in above(path)}
        for path in (path for path, (other, detail) in mounts.items() if other in kept and not detail):
            grants |= dict.fromkeys(_all_but(path, closed, around), (kind, ""))
    return grants


def _all_but(path: str, closed: set[str], around: set[str]) -> Iterator[str]:
    if path not in around:
        yield path
        return
    with suppress(OSError):
        for entry in (f"{path}/{name}" for name in os.listdir(path)):
            if entry not in closed:
                yield from _all_but(entry, closed, around)
