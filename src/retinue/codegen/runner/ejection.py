"""Handing a generated file to the user, and taking it back.

Each step is durable, and their order keeps a file the user's whenever that is in doubt. So after a crash,
nothing is lost, and the same command finishes the job.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct, json
from msgspec.structs import replace

from retinue.codegen.lang.text import BANNER
from retinue.codegen.runner.output import locked
from retinue.codegen.runner.ownership import (
    EJECTED,
    OWNED,
    RECORDS_FOLDER,
    Owned,
    copy_of,
    fingerprint,
    is_safe,
    read_ejected,
    read_regular,
)
from retinue.core.errors import ConflictError, NotFoundError
from retinue.system.files import write_atomically

_GENERATED = BANNER.encode()
_EJECTED = b"Ejected from Retinue: this file is yours to edit. `retinue adopt` gives it back."


class Handover(Struct, frozen=True):
    """What became of a file."""

    path: str
    state: Literal["ejected", "reviewed", "unchanged", "adopted"]
    """`reviewed` is for an ejected file that now counts as up to date with the schema."""
    discarded: bool = False
    """Whether `--force` gave up edits."""


def eject(file: str) -> Handover:
    """Make a generated file the user's. For an ejected one, accept what was last generated as seen."""
    with _opened(file) as records:
        path, content = records.path, read_regular(file)
        earlier = records.ejected.get(path)
        if content is None:
            hint = "`retinue adopt` brings it back." if earlier else "Run `retinue generate` first."
            raise NotFoundError("file_not_found", f"{file} is missing, or is not a regular file.", hint)
        if earlier:
            copy = records.read(copy_of(path))
            digest = earlier if copy is None else fingerprint(copy)
        else:
            digest = records.owned.files[path]
            if fingerprint(content) == digest:
                records.write(copy_of(path), content)
            else:
                records.remove(copy_of(path))
        records.write_ejected(records.ejected | {path: digest})
        records.write_owned({name: one for name, one in records.owned.files.items() if name != path})
        records.write(path, _with_banner(content, _GENERATED, _EJECTED))
    return Handover(file, "ejected" if not earlier else "unchanged" if earlier == digest else "reviewed")


def adopt(file: str, *, force: bool) -> Handover:
    """Make an ejected file a generated one again. Only `force` gives up its edits."""
    with _opened(file) as records:
        path = records.path
        if path not in records.ejected:
            return Handover(file, "unchanged")
        present, copy = read_regular(file), records.read(copy_of(path))
        if present is None and os.path.lexists(file):
            raise ConflictError("output_conflict", f"{file} is not a regular file.", "Move it away.")
        restored = None if present is None else _with_banner(present, _EJECTED, _GENERATED)
        pristine = {records.ejected[path], copy and fingerprint(copy)}
        is_edited = restored is not None and fingerprint(restored) not in pristine
        if is_edited and not force:
            hint = "Save what you need, then discard them with --force."
            if copy is not None:
                hint = f"Compare it with {os.path.relpath(records.root / copy_of(path))}. {hint}"
            raise ConflictError("output_conflict", f"{file} has edits, which would be lost.", hint)
        if (content := restored if copy is None else copy) is not None:
            records.write(path, content)
            records.write_owned(records.owned.files | {path: fingerprint(content)})
        records.write_ejected({name: one for name, one in records.ejected.items() if name != path})
        records.remove(copy_of(path))
    return Handover(file, "adopted", is_edited)


def _with_banner(content: bytes, old: bytes, new: bytes) -> bytes:
    """Replace the first banner. Unless the user has put text above it, it is on the first line."""
    return content if new in content.partition(old)[0] else content.replace(old, new, 1)


class _Records:
    """The records of an output folder, as they concern the file at `path` below it."""

    def __init__(self, root: Path, path: str) -> None:
        self.root, self.path = root, path
        try:
            self.owned = json.decode(self.read(OWNED) or b'{"files": {}}', type=Owned)
            self.ejected = read_ejected(str(root))
        except (ValueError, RecursionError):
            message = f"A record in {root / RECORDS_FOLDER} is damaged, perhaps by a merge."
            raise ConflictError("output_conflict", message, "`retinue generate` says which.") from None

    def read(self, name: str) -> bytes | None:
        return read_regular(str(self._place(name)))

    def write(self, name: str, content: bytes) -> None:
        if self.read(name) != content:
            write_atomically(self._place(name), content, writer="eject")

    def remove(self, name: str) -> None:
        self._place(name).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (self.root / folder).rmdir()

    def write_owned(self, files: dict[str, str]) -> None:
        if files != self.owned.files:
            self.write(OWNED, replace(self.owned, files=dict(sorted(files.items()))).encoded())

    def write_ejected(self, files: dict[str, str]) -> None:
        if not files:
            self.remove(EJECTED)
        elif files != self.ejected:
            self.write(EJECTED, Owned(dict(sorted(files.items()))).encoded())

    def _place(self, name: str) -> Path:
        if (place := self.root / name).resolve() != place:
            raise ConflictError("output_conflict", f"{place} is a link, or lies behind one.", "Move it away.")
        return place


@contextmanager
def _opened(file: str) -> Iterator[_Records]:
    """Lock the output folder that has a file as generated or ejected, and yield its records."""
    real = Path(os.path.realpath(os.path.dirname(file)), os.path.basename(file))
    for root in real.parents:
        path = real.relative_to(root).as_posix()
        if is_safe(path) and any(os.path.isfile(root / name) for name in (OWNED, EJECTED)):
            with locked(str(root)):
                records = _Records(root, path)
                if path in records.owned.files or path in records.ejected:
                    yield records
                    return
    if os.path.isdir(file):
        raise NotFoundError("file_not_found", f"{file} is a folder.", "Name one generated file.")
    problem = "is not a generated file" if os.path.lexists(file) else "does not exist"
    raise NotFoundError("file_not_found", f"{file} {problem}.", f"An output's {OWNED} lists its files.")
