"""Keeping a program's private copy of its login in step with the user's own.

A refresh usually ends the earlier token, so whichever side did it must pass the new one on.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from retinue.drivers.external.settings import Settings, secrets_in
from retinue.sandbox.limits import SETTINGS_BYTES
from retinue.system.files import opened_beneath, write_atomically

_REFRESHED = re.compile(r"(access|refresh|id)_?(token)?|expir\w*|last_refresh", re.I)
_UNPRINTABLE = re.compile(r"[^!-~]")


class LoginFile:
    def __init__(self, real: Path, folder: Path, name: str, copy: Settings) -> None:
        """`copy` is what was written to `name` in the private `folder`."""
        self._real = real
        self._folder = folder
        self._name = name
        self._copy = copy
        self._original = _decoded(real.read_bytes())

    def sync(self) -> dict[str, str]:
        """Pass a refresh on in either direction, and return the tokens that are new."""
        with (
            suppress(OSError, ValueError, RecursionError),
            opened_beneath(self._folder, os.path.dirname(self._name)) as at,
        ):
            name = os.path.basename(self._name)
            with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=at), "rb") as file:
                copy = _decoded(file.read(SETTINGS_BYTES))
            original = _decoded(self._real.read_bytes())
            if (refreshed := _with_changes(original, self._copy, copy)) != original:
                write_atomically(self._real.resolve(), msgspec.json.encode(refreshed), new_mode=0o600)
            elif (passed := _with_changes(copy, self._original, original)) != copy:
                draft = f"{name}.{os.urandom(4).hex()}"
                with open(
                    os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=at), "wb"
                ) as new:
                    new.write(msgspec.json.encode(copy := passed))
                os.rename(draft, name, src_dir_fd=at, dst_dir_fd=at)
            is_new, self._copy, self._original = copy != self._copy, copy, refreshed
            return secrets_in(copy) if is_new else {}
        return {}


def _decoded(content: bytes) -> Settings:
    return msgspec.json.decode(content, type=Settings)


def _with_changes(target: Settings, before: Settings, after: Settings) -> Settings:
    """Return `target` with the tokens that changed from `before` to `after`.

    A command can write the private copy, so nothing else is taken, and no field is added.
    """
    result: dict[str, Any] = dict(target)
    for name, value in target.items():
        old, new = before.get(name), after.get(name)
        if isinstance(value, dict) and isinstance(old, dict) and isinstance(new, dict):
            result[name] = _with_changes(value, old, new)
        elif new and new != old and _REFRESHED.fullmatch(name) and isinstance(new, str | int | float):
            result[name] = value if _UNPRINTABLE.search(str(new)) else new
    return result
