"""Comparing a working tree with its baseline, and bringing the baseline up to date.

Folders are opened one by one and no link is followed, so a process that changes the tree meanwhile cannot
lead the scan out of it.
"""

import os
import stat
import time
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from os import lstat
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from retinue.core.errors import RetinueError
from retinue.services.snapshots import limits
from retinue.services.snapshots.baseline import Entry, FolderListing, Omission, TreeBaseline
from retinue.services.snapshots.omissions import Omissions
from retinue.services.snapshots.repository import GitObjects, blob_of
from retinue.system.folder_watch import FolderWatch
from retinue.tools.text import printable_name
from retinue.tools.workspace.ignore import IGNORE_FILES

_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_SLASH = ord("/")
_BY_NAME = (Omission.IGNORED, Omission.CACHE)


class EntryChange(NamedTuple):
    path: bytes
    before: Entry | None
    after: Entry | None


class Scanner:
    """One scan. Before a call it applies the present ignore rules, and fails on what it cannot read.

    After a call it keeps each known path's verdict, or a file that is no longer ignored would seem new.
    """

    def __init__(
        self,
        baseline: TreeBaseline,
        git: GitObjects,
        omissions: Omissions,
        watch: FolderWatch | None,
        *,
        is_after: bool,
    ) -> None:
        self.differences: list[EntryChange] = []
        self.omitted_folders: list[bytes] = []
        self._baseline = baseline
        self._git = git
        self._omissions = omissions
        self._watch = watch
        self._is_after = is_after
        self._wanted: set[bytes] | None = None
        """The folders that may have changed, with those around them. None stands for all."""
        self._room = limits.SNAPSHOT_ENTRIES
        omissions.refresh()
        git.refresh()

    def scan(self, paths: Sequence[bytes] | None, *, trusts_watch: bool = False) -> Generator[None]:
        """Scan these files, or everything. It yields between folders, for the caller to do other work.

        The watch misses a change through a hard link or a memory map, so no call's own changes rest on it.
        """
        try:
            root = os.open(self._omissions.root, os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise _unreadable(b".", error) from None
        with ExitStack() as stack:
            stack.callback(os.close, root)
            if paths is None:
                changed = self._watch.take_changed() if self._watch else None
                if self._is_index_unchanged() and trusts_watch and changed is not None:
                    self._wanted = {
                        name[: at + 1] for name in changed for at, byte in enumerate(name) if byte == _SLASH
                    }
                folders = [self._scan_folder(b"", root, os.fstat(root), self._omissions.outer_rules())]
                stack.callback(folders.clear)
                while folders:  # Not by recursion, since a tree can be deeper than the stack.
                    if inner := next(folders[-1], None):
                        folders.append(inner)  # type: ignore[arg-type]
                    else:
                        folders.pop()
                    yield
            # The walk does not enter ignored folders, where a call may have named a file.
            for path in sorted(self._omissions.named) if paths is None else paths:
                try:
                    self._scan_file(root, path)
                except OSError as error:
                    if not self._is_after:
                        raise _unreadable(path, error) from None

    def _is_index_unchanged(self) -> bool:
        """If git's index has changed, look again at the files that it has dropped or begun to track."""
        baseline, stamp = self._baseline, self._git.index_stamp()
        listings = baseline.load()
        if self._is_after or baseline.header.index == stamp:
            return True
        baseline.header.index = stamp
        for folder, listing in listings.items():
            for name, entry in listing.entries.items():
                if entry.in_git and not self._git.has(entry.blob):
                    listing.entries[name] = replace(entry, changed=0)
                elif entry.omitted in _BY_NAME and self._git.tracks(folder + name):
                    listing.rules = 0
        return False

    def _scan_folder(
        self, folder: bytes, opened: int, status: os.stat_result, rules: int
    ) -> Iterator[object]:
        """Scan one folder's entries, and yield the scan of each folder in it."""
        if self._watch:
            self._watch.add(folder, opened, status)
        listing = self._baseline.listing(folder)
        is_same = listing.changed == status.st_ctime_ns and listing.inode == status.st_ino
        statuses = _statuses(opened, listing.entries if is_same else None)
        for file in IGNORE_FILES if b".git" in statuses or b".gitignore" in statuses else ():
            with suppress(OSError):
                rules = crc32(b"%d" % lstat(file, dir_fd=opened).st_ctime_ns, rules)
        if (room := self._room - len(statuses)) < 0:
            message = f"The folder has over {limits.SNAPSHOT_ENTRIES:,} files, too many for a snapshot."
            raise RetinueError(
                "too_many_files", message, "Work in a smaller one, or list some in .gitignore."
            )
        self._room = room
        has_new_rules = listing.rules != rules
        times = [each.st_ctime_ns for each in statuses.values()]
        if not (
            is_same and not has_new_rules and times == [each.changed for each in listing.entries.values()]
        ):
            listing.rules = listing.rules if self._is_after and listing.rules else rules
            self._update(folder, opened, listing, statuses, judges=has_new_rules and not self._is_after)
            listing.changed, listing.inode = _stamp(status), status.st_ino
        for name, entry in listing.entries.items():
            if not entry.blob and stat.S_ISDIR(entry.mode):
                if entry.omitted is Omission.IGNORED:
                    self.omitted_folders.append(folder + name)
                elif not entry.omitted and (
                    has_new_rules or not self._is_quiet(folder + name + b"/", statuses[name])
                ):
                    yield self._enter(folder + name, opened, name, statuses[name], rules)

    def _is_quiet(self, folder: bytes, status: os.stat_result) -> bool:
        """Return whether the watch vouches for a folder and all that is in it."""
        if self._wanted is None or not self._watch:
            return False
        return folder not in self._wanted and self._watch.has(folder, status)

    def _enter(
        self, path: bytes, parent: int, name: bytes, status: os.stat_result, rules: int
    ) -> Iterator[object]:
        opened = -1
        try:
            opened = os.open(name, _AS_FOLDER, dir_fd=parent)
            yield from self._scan_folder(path + b"/", opened, status, rules)
        except (FileNotFoundError, NotADirectoryError):  # It has just gone, as the next scan will find.
            pass
        except OSError as error:
            if not self._is_after:
                raise _unreadable(path, error) from None
            unknown = Entry(0, 0, stat.S_IFREG, 0, omitted=Omission.UNREADABLE)
            self.differences.append(EntryChange(path + b"/*", unknown, unknown))
        finally:
            if opened >= 0:
                os.close(opened)

    def _update(
        self,
        folder: bytes,
        opened: int,
        listing: FolderListing,
        statuses: dict[bytes, os.stat_result],
        *,
        judges: bool,
    ) -> None:
        old, listing.entries = listing.entries, {}
        self._baseline.mark_changed(folder)
        try:
            for name, status in statuses.items():
                path, known = folder + name, old.get(name)
                if known and not judges and stat.S_IFMT(known.mode) == stat.S_IFMT(status.st_mode):
                    omitted = known.omitted if known.omitted in _BY_NAME else None
                else:
                    omitted = self._omissions.of(path, status.st_mode)
                    if omitted and judges and known and not known.omitted and self._omissions.is_settled:
                        omitted, listing.rules = None, 0
                listing.entries[name] = self._look(path, opened, status, known, omitted)
                self._replace(path, old.pop(name, None), listing.entries[name])
        except BaseException:
            listing.entries |= old
            raise
        for name, known in old.items():
            self._replace(folder + name, known, None)

    def _scan_file(self, root: int, path: bytes) -> None:
        """Scan one file and the folders around it, even where they are ignored."""
        self._omissions.named.add(path)
        folder, opened = b"", root
        with ExitStack() as stack:
            for name in path.split(b"/"):
                listing = self._baseline.listing(folder)
                known, entry = listing.entries.get(name), None
                if status := _statuses(opened, [name]).get(name) if opened >= 0 else None:
                    is_known_folder = known and stat.S_ISDIR(known.mode) and stat.S_ISDIR(status.st_mode)
                    entry = (
                        known if is_known_folder else self._look(folder + name, opened, status, known, None)
                    )
                if entry != known:
                    self._replace(folder + name, listing.entries.pop(name, None), entry)
                    listing.entries |= {name: entry} if entry else {}
                    listing.changed = listing.rules = 0
                    self._baseline.mark_changed(folder)
                folder += name + b"/"
                if entry and stat.S_ISDIR(entry.mode) and folder != path + b"/":
                    stack.callback(os.close, opened := os.open(name, _AS_FOLDER, dir_fd=opened))
                else:
                    opened = -1

    def _look(
        self, path: bytes, opened: int, status: os.stat_result, known: Entry | None, omitted: Omission | None
    ) -> Entry:
        """Return a path's entry, reading and copying its content if that may have changed."""
        entry = Entry(_stamp(status), status.st_ino, status.st_mode, status.st_size, omitted=omitted)
        if omitted or stat.S_ISDIR(entry.mode):
            return entry
        if known and known.blob and (known.changed, known.inode) == (status.st_ctime_ns, entry.inode):
            return known
        if not (stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)):
            return replace(entry, omitted=Omission.SPECIAL)
        is_unchanged = known and (abs(known.changed), known.inode) == (status.st_ctime_ns, entry.inode)
        if entry.size > limits.SNAPSHOT_FILE_BYTES or (
            is_unchanged and known and known.omitted is Omission.LARGE
        ):
            return replace(entry, omitted=Omission.LARGE)
        try:
            content = read_entry(path.rpartition(b"/")[2], opened, entry.mode)
        except OSError as error:
            if not (self._is_after or isinstance(error, FileNotFoundError)):
                raise _unreadable(path, error) from None
            return replace(entry, changed=-abs(entry.changed), omitted=Omission.UNREADABLE)
        entry = replace(entry, size=len(content), blob=blob_of(content))
        if known and known.blob == entry.blob and (self._is_after or not known.in_git):
            return replace(entry, in_git=known.in_git)
        # Only a whole scan before a call is worth reading git's index for.
        if not (self._is_after or path in self._omissions.named) and self._git.has(entry.blob):
            return replace(entry, in_git=True)
        is_full = self._baseline.header.copied_bytes + entry.size > limits.BASELINE_BYTES
        if is_full and not (self._is_after and known):
            return replace(entry, blob=b"", omitted=Omission.LARGE)
        self._baseline.add_content(path, entry, content)
        return entry

    def _replace(self, path: bytes, before: Entry | None, after: Entry | None) -> None:
        """Note how a path differs, and forget what was in it if it is no longer a folder that is scanned."""
        gone = [(path, before, after)]
        while gone:
            path, before, after = gone.pop()
            if _differs(before, after):
                self.differences.append(EntryChange(path, before, after))
            if before and before.blob and not before.in_git and not (after and after.blob == before.blob):
                self._baseline.drop_content(path, before)
            if _is_scanned(before) and not _is_scanned(after):
                listing = self._baseline.listing(path + b"/")
                gone += [(b"%b/%b" % (path, name), entry, None) for name, entry in listing.entries.items()]
                listing.changed, listing.inode, listing.rules, listing.entries = 0, 0, 0, {}
                self._baseline.mark_changed(path + b"/")


def read_entry(name: bytes, folder: int, mode: int) -> bytes:
    """Return a file's content or a link's target, from an open folder."""
    if stat.S_ISLNK(mode):
        return os.readlink(name, dir_fd=folder)
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb", 0) as file:
        return file.readall()


def _statuses(opened: int, names: Collection[bytes] | None) -> dict[bytes, os.stat_result]:
    """Return the status of each of these names that exists, or of all that the folder has."""
    names = list(map(os.fsencode, os.listdir(opened))) if names is None else names
    with suppress(OSError):
        return {name: lstat(name, dir_fd=opened) for name in names}
    found = {}
    for name in names:
        try:
            found[name] = lstat(name, dir_fd=opened)
        except OSError as error:
            if isinstance(error, PermissionError):
                raise
    return found


def _stamp(status: os.stat_result) -> int:
    seconds = limits.SETTLED_SECONDS if status.st_ctime_ns % 10**9 else limits.COARSE_SETTLED_SECONDS
    return -status.st_ctime_ns if time.time() - status.st_ctime < seconds else status.st_ctime_ns


def _is_scanned(entry: Entry | None) -> bool:
    return bool(entry and stat.S_ISDIR(entry.mode) and not entry.omitted)


def _differs(before: Entry | None, after: Entry | None) -> bool:
    if all(not entry or entry.omitted is Omission.CACHE for entry in (before, after)):
        return False
    if not (before and after):
        return True
    if (before.omitted or after.omitted) and not stat.S_ISDIR(before.mode):
        return (abs(before.changed), before.inode) != (abs(after.changed), after.inode)
    return (before.mode, before.blob) != (after.mode, after.blob)


def _unreadable(path: bytes, error: OSError) -> RetinueError:
    name = printable_name(os.fsdecode(path))
    message = f"{name} cannot be read, so a change to it could not be undone: {error.strerror}."
    return RetinueError("os_error", message, "Make it readable, or list it in .gitignore.")
