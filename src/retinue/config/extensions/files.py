"""An extension's files: listing, copying and hashing them."""

import os
import shutil
from collections.abc import Iterable, Mapping
from hashlib import file_digest
from pathlib import Path

from retinue.config.extensions.limits import EXTENSION_BYTES, EXTENSION_FILES
from retinue.core.digests import digest
from retinue.core.errors import UsageError

_LEFT_OUT = (".git", "__pycache__", ".DS_Store")


def listing(folder: Path) -> list[str]:
    """Its files and links, as relative paths."""
    return list(_statuses(folder))


def _statuses(folder: Path) -> dict[str, os.stat_result]:
    found, pending, count, size = {}, [""], 0, 0
    while pending:
        with os.scandir(folder / (above := pending.pop())) as entries:
            for entry in (each for each in entries if each.name not in _LEFT_OUT):
                status = entry.stat(follow_symlinks=False)
                count, size = count + 1, size + status.st_size
                if count > EXTENSION_FILES or size > EXTENSION_BYTES:
                    message = f"{folder} holds over {EXTENSION_FILES:,} files or {EXTENSION_BYTES:,} bytes."
                    raise UsageError("bad_extension", message, "Keep only the extension in it.")
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{above}{entry.name}/")
                else:
                    found[above + entry.name] = status
    return dict(sorted(found.items()))


def copy(source: Path, names: Iterable[str], target: Path) -> None:
    """`source` is a resolved path."""
    for name in names:
        old, new = source / name, target / name
        new.parent.mkdir(parents=True, exist_ok=True)
        if not name.isprintable():
            raise UsageError("bad_extension", f"The name of {str(old)!a} is not plain text.", "Rename it.")
        if old.is_symlink():
            if not (goal := Path(os.path.realpath(old))).is_relative_to(source):
                message = f"{old} is a link that leads out of the extension."
                raise UsageError("bad_extension", message, "Put a copy in its place, or remove it.")
            new.symlink_to(os.path.relpath(goal, old.parent))
        elif old.is_file():
            shutil.copyfile(old, new)
            new.chmod(0o700 if old.stat().st_mode & 0o100 else 0o600)
        else:
            raise UsageError("bad_extension", f"{old} is no ordinary file.", "Remove it.")


def hashes(folder: Path) -> dict[str, str]:
    return {name: _hash(folder / name) for name in listing(folder)}


def stamp(folder: Path) -> str:
    """While this stays the same, so do the files, and it costs no reading."""
    found = {name: (it.st_ino, it.st_size, it.st_ctime_ns) for name, it in _statuses(folder).items()}
    return digest(ascii(found).encode())


def changes(folder: Path, installed: Mapping[str, str], stamped: str) -> str | None:
    """How the folder differs from what was installed, if it does."""
    try:
        now = installed if stamp(folder) == stamped else hashes(folder)
    except (OSError, UsageError):
        return "its files are gone, or cannot be read"
    if not (names := sorted(name for name in {*now, *installed} if now.get(name) != installed.get(name))):
        return None
    fate = "is gone" if names[0] not in now else "has changed" if names[0] in installed else "was added"
    shown = names[0].encode(errors="replace").decode()
    return f"`{shown}` {fate}" + f", and {len(names) - 1} more differ" * (len(names) > 1)


def _hash(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if not path.is_file():
        return "not a file"
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
