"""Working out what each path must become when some steps are taken back, without losing a later edit."""

import errno
import math
import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from retinue.core.digests import digest
from retinue.core.errors import RetinueError
from retinue.services.context.app import AppContext
from retinue.services.history.steps import ChangeStep, Contents
from retinue.services.snapshots.baseline import Omission
from retinue.services.snapshots.changes import PathChange, PathVersion
from retinue.services.snapshots.limits import SNAPSHOT_FILE_BYTES
from retinue.services.snapshots.omissions import is_cache
from retinue.services.snapshots.scanner import read_entry
from retinue.system.files import opened_beneath
from retinue.system.git import git_bytes
from retinue.system.scratch import scratch_folder

_CHANGED = "it has changed since"
_REMEMBERED_BYTES = 16 * 1024
_NEW_FOLDER = PathVersion(stat.S_IFDIR | 0o755)


class _KeptError(Exception):
    """A path stays as it is. The message says why."""


class Reversal:
    """The plan for taking steps back. Making it changes nothing."""

    def __init__(self, app: AppContext, root: Path, contents: Contents, *, merges: bool) -> None:
        self._app = app
        self._root = root
        self._contents = contents
        self._merges = merges
        self.changes: dict[bytes, PathChange] = {}
        """For each path to change, how it is now and what it is to become."""
        self.kept: dict[str, str] = {}
        """Why each path that is not restored stays as it is."""
        self.outputs: dict[bytes, str] = {}
        """The folder that each generated file belongs to."""
        self._known: dict[str, bytes] = {}
        """The content of merged files, links and small files, by digest."""
        self._modified: dict[bytes, float] = {}
        """When each present file was last written."""

    def content(self, path: bytes, version: PathVersion) -> bytes:
        if (content := self._content_of(path, version)) is None:
            raise OSError(errno.EAGAIN, "it has just changed", os.fsdecode(path))
        return content

    def plan(self, steps: Sequence[ChangeStep], started: datetime) -> None:
        """`started` is when the first of the steps' runs began."""
        chains: dict[bytes, list[tuple[PathChange, bool]]] = defaultdict(list)
        for step in steps:
            for change in step.changes:
                chains[change.path].append((change, step.is_certain))
                if step.output:
                    self.outputs[change.path] = step.output
        lost: list[PathChange] = []
        for path, chain in sorted(chains.items()):
            present, first = self._look(path), chain[0][0]
            try:
                if not _is_same(present, target := self._target(path, present, chain)):
                    self.changes[path] = PathChange(path, present, self._restorable(path, present, target))
            except _KeptError as error:
                self.kept[first.name] = str(error)
                if first.before and (not present or (first.omission and first.before.is_folder)):
                    lost.append(first)
        self._keep_last_copies(steps, lost, started)
        self._keep_outputs_whole(
            {output for path, output in self.outputs.items() if chains[path][0][0].name in self.kept}
        )
        self._keep_folders_in_use()
        self._provide_folders()

    def _target(
        self, path: bytes, version: PathVersion | None, chain: list[tuple[PathChange, bool]]
    ) -> PathVersion | None:
        """Go back through a path's changes: exactly for as long as they match, and then by merging."""
        rest = list(chain)
        while rest:
            change, is_certain = rest[-1]
            # An undo that was cut off may have got as far as removing what stood there, or making a folder.
            is_half_made = not is_certain and _is_half_made(version, change)
            if _is_same(version, change.after) or is_half_made:
                version = change.before
            elif is_certain and not _is_same(version, change.before):
                if not any(_is_same(version, each.before) for each, _ in rest if each.before):
                    break
            elif not is_certain and not _is_same(version, change.before) and path in self.outputs:
                raise _KeptError(_CHANGED)
            rest.pop()
        for change in reversed(_joined([change for change, _ in rest])):
            if not (_is_same(change.before, change.after) and not change.omission):
                version = self._merged(path, version, change)
        return version

    def _merged(self, path: bytes, ours: PathVersion | None, change: PathChange) -> PathVersion | None:
        """Take one change back out of a version that has later edits too."""
        base, theirs = change.after, change.before
        if _is_same(ours, base) or _is_same(ours, theirs):
            return theirs
        if change.omission:
            raise _KeptError(change.omission)
        if not (self._merges and ours and base and theirs) or ours.omitted or path in self.outputs:
            raise _KeptError(_CHANGED)
        mode = theirs.mode if ours.mode == base.mode else ours.mode
        if ours.is_folder and base.is_folder and theirs.is_folder:
            return PathVersion(mode)
        if not (ours.is_file and base.is_file and theirs.is_file):
            raise _KeptError(_CHANGED)
        if base.digest in (ours.digest, theirs.digest):
            return replace(theirs if base.digest == ours.digest else ours, mode=mode)
        texts = [self._content_of(path, version) for version in (ours, base, theirs)]
        merged = self._merge_texts(*(_required(text, _CHANGED) for text in texts))
        self._known[name := digest(merged)] = merged
        return PathVersion(mode, name, size=len(merged))

    def _merge_texts(self, *texts: bytes) -> bytes:
        with scratch_folder() as folder:
            names = [str(number) for number in range(len(texts))]
            for name, text in zip(names, texts, strict=True):
                (folder / name).write_bytes(text)
            try:
                return git_bytes(self._app.environ, folder, "merge-file", "--stdout", "--quiet", *names)
            except RetinueError:
                raise _KeptError("a later edit touches the same part of it") from None

    def _restorable(
        self, path: bytes, present: PathVersion | None, target: PathVersion | None
    ) -> PathVersion | None:
        """Return the target, having checked that its content is there, and that nothing would be lost."""
        if omission := PathChange(path, target, present).omission:
            raise _KeptError(omission)
        if not target or target.is_folder:
            return target
        missing = "it held a secret, whose key Retinue does not have here"
        self._remember(target.digest, _required(self._content_of(path, target), missing))
        if target.mode:
            return target
        return replace(target, mode=present.mode if present and present.is_file else stat.S_IFREG | 0o644)

    def _content_of(self, path: bytes, version: PathVersion) -> bytes | None:
        return (
            self._known[version.digest] if version.digest in self._known else self._contents.of(path, version)
        )

    def _look(self, path: bytes) -> PathVersion | None:
        """Return what is at a path now. Behind a link there is nothing."""
        folder, _, name = path.rpartition(b"/")
        try:
            with opened_beneath(self._root, os.fsdecode(folder)) as opened:
                status = os.lstat(name, dir_fd=opened)
                version = PathVersion(status.st_mode)
                if version.is_folder:
                    return version
                if not (version.is_file or stat.S_ISLNK(version.mode)):
                    return replace(version, omitted=Omission.SPECIAL.name)
                if status.st_size > SNAPSHOT_FILE_BYTES:
                    return replace(version, omitted=Omission.LARGE.name)
                content = read_entry(name, opened, version.mode)
        except PermissionError:
            return PathVersion(0, omitted=Omission.UNREADABLE.name)
        except (FileNotFoundError, NotADirectoryError):
            return None
        self._remember(identity := digest(content), content)
        self._modified[path] = status.st_mtime
        return replace(version, digest=identity, size=len(content))

    def _remember(self, identity: str, content: bytes) -> None:
        if len(content) <= _REMEMBERED_BYTES:
            self._known[identity] = content

    def _keep(self, path: bytes, why: str) -> None:
        self.kept[self.changes.pop(path).name] = why

    def _keep_last_copies(
        self, steps: Sequence[ChangeStep], lost: list[PathChange], started: datetime
    ) -> None:
        """Keep each new file that may have come from something which cannot be restored."""
        if not lost:
            return
        sizes = {each.path: 0 if each.before.is_folder else each.before.size for each in lost if each.before}
        stored = {change.before.digest for step in steps for change in step.changes if change.before}
        least: dict[bytes, int] = {}  # The smallest thing that vanished in the step that made a path.
        for step in steps:
            if gone := [sizes[each.path] for each in step.changes if each.path in sizes and not each.after]:
                least |= dict.fromkeys((each.path for each in step.changes if not each.before), min(gone))
        for path, change in list(self.changes.items()):
            new = change.before
            if not new or change.after or not new.size:
                continue
            is_moved = self._modified[path] < started.timestamp() or new.size >= least.get(path, math.inf)
            if new.size in sizes.values() or (is_moved and new.digest not in stored):
                self._keep(path, "it may be the only copy of a file that cannot be restored")

    def _keep_outputs_whole(self, outputs: set[str]) -> None:
        """Keep all of an output folder's files if one is kept, or they would not match its record."""
        for path in [path for path in self.changes if self.outputs.get(path) in outputs]:
            self._keep(path, "other generated files in its folder have changed since")

    def _keep_folders_in_use(self) -> None:
        """Drop the removal of each folder that would not be empty, the deepest first."""
        for path, change in sorted(self.changes.items(), reverse=True):
            if _removes_folder(change) and not self._will_be_empty(path):
                if change.after:
                    self._keep(path, "a folder with other files is in its place")
                else:
                    del self.changes[path]

    def _will_be_empty(self, folder: bytes) -> bool:
        real = os.fsencode(self._root) + b"/" + folder
        with suppress(OSError):
            paths = {b"%b/%b" % (folder, name): b"%b/%b" % (real, name) for name in os.listdir(real)}
            return all(
                not self.changes[path].after
                if path in self.changes
                else is_cache(place) and not os.path.islink(place)
                for path, place in paths.items()
            )
        return False

    def _provide_folders(self) -> None:
        """Make sure that each target has a folder to be in, from the top down."""
        for path, change in sorted(self.changes.items()):
            parts = path.split(b"/")
            for folder in (b"/".join(parts[:end]) for end in range(1, len(parts) if change.after else 0)):
                planned = self.changes.get(folder)
                final = planned.after if planned else self._look(folder)
                if final and not final.is_folder:
                    self._keep(path, "something else is in the place of its folder")
                    break
                if not final:
                    present = planned.before if planned else None
                    self.changes[folder] = PathChange(
                        folder, present, present if present and present.is_folder else _NEW_FOLDER
                    )


def _is_same(one: PathVersion | None, other: PathVersion | None) -> bool:
    if not (one and other) or one.omitted or other.omitted:
        return one == other
    is_same_kind = one.mode == other.mode if one.mode and other.mode else one.is_file and other.is_file
    return is_same_kind and one.digest == other.digest


def _is_half_made(version: PathVersion | None, change: PathChange) -> bool:
    kinds = {each.is_folder for each in change.versions}
    if version is None:
        return len(kinds) == 2
    return version.is_folder and bool(change.after and change.after.is_folder)


def _removes_folder(change: PathChange) -> bool:
    return bool(change.before and change.before.is_folder) and not (change.after and change.after.is_folder)


def _joined(changes: Sequence[PathChange]) -> list[PathChange]:
    """Return the changes, with those that nothing else came between as one."""
    joined: list[PathChange] = []
    for change in changes:
        if joined and _is_same(joined[-1].after, change.before):
            joined[-1] = replace(joined[-1], after=change.after)
        else:
            joined.append(change)
    return joined


def _required(content: bytes | None, why: str) -> bytes:
    if content is None:
        raise _KeptError(why)
    return content
