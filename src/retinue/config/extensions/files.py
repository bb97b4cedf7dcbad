"""An extension's files: listing, copying and hashing them."""

import os
import shutil
from collections.abc import Iterable, Mapping
from hashlib import file_digest
from pathlib import Path

from retinue.core.digests import digest
from retinue.core.errors import UsageError
from retinue.core.limits import MIB

EXTENSION_FILES = 10_000
"""The most files and folders in one extension. One with more is refused."""
EXTENSION_BYTES = 256 * MIB
"""The largest total size of an extension's files. A larger extension is refused."""

_IGNORED = (".git", "__pycache__", ".DS_Store")


def listing(folder: Path) -> list[str]:
    """Return the relative paths of a folder's files and links."""
    return list(_statuses(folder))


def _statuses(folder: Path) -> dict[str, os.stat_result]:
    found = {}
    pending = [""]
    count = size = 0
    while pending:
        prefix = pending.pop()
        with os.scandir(folder / prefix) as entries:
            for entry in (each for each in entries if each.name not in _IGNORED):
                status = entry.stat(follow_symlinks=False)
                count += 1
                size += status.st_size
                if count > EXTENSION_FILES or size > EXTENSION_BYTES:
                    message = f"{folder} holds over {EXTENSION_FILES:,} files or {EXTENSION_BYTES:,} bytes."
                    raise UsageError("bad_extension", message, "Keep only the extension in it.")
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")
                else:
                    found[prefix + entry.name] = status
    return dict(sorted(found.items()))


def copy(source: Path, names: Iterable[str], target: Path) -> None:
    """Copy the named files and links from `source`, which must be a resolved path, to `target`."""
    for name in names:
        old, new = source / name, target / name
        new.parent.mkdir(parents=True, exist_ok=True)
        if not name.isprintable():
            raise UsageError("bad_extension", f"The name of {str(old)!a} is not plain text.", "Rename it.")
        if old.is_symlink():
            if not (destination := Path(os.path.realpath(old))).is_relative_to(source):
                message = f"{old} is a link that leads out of the extension."
                raise UsageError("bad_extension", message, "Put a copy in its place, or remove it.")
            new.symlink_to(os.path.relpath(destination, old.parent))
        elif old.is_file():
            shutil.copyfile(old, new)
            new.chmod(0o700 if old.stat().st_mode & 0o100 else 0o600)
        else:
            raise UsageError("bad_extension", f"{old} is not a regular file.", "Remove it.")


def hashes(folder: Path) -> dict[str, str]:
    return {name: _hash(folder / name) for name in listing(folder)}


def stamp(folder: Path) -> str:
    """Return a digest of the files' metadata, which shows a change without reading them."""
    found = {name: (it.st_ino, it.st_size, it.st_ctime_ns) for name, it in _statuses(folder).items()}
    return digest(ascii(found).encode())


def changes(folder: Path, installed: Mapping[str, str], installed_stamp: str) -> str | None:
    """Describe how the folder differs from what was installed, or return None if it does not."""
    try:
        now = installed if stamp(folder) == installed_stamp else hashes(folder)
    except (OSError, UsageError):
        return "its files are gone, or cannot be read"
    if not (names := sorted(name for name in {*now, *installed} if now.get(name) != installed.get(name))):
        return None
    if names[0] not in now:
        change = "is gone"
    elif names[0] in installed:
        change = "has changed"
    else:
        change = "was added"
    shown = names[0].encode(errors="replace").decode()
    others = f", and {len(names) - 1} more differ" if len(names) > 1 else ""
    return f"`{shown}` {change}{others}"


def _hash(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if not path.is_file():
        return "not a file"
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
