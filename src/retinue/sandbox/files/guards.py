"""What a sandbox must keep from being written, or read, in the workspace."""

import json
import math
import os
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.globs import literal
from retinue.core.permissions.policy import Decision
from retinue.core.permissions.secret_files import CAUTION, is_secret, may_hold_secret_name
from retinue.core.ports.sandbox import SandboxError
from retinue.sandbox import limits
from retinue.sandbox.files.git import GitFolders, settings_files
from retinue.sandbox.files.plan import is_under
from retinue.sandbox.files.protected import (
    BULKY,
    BULKY_MARKERS,
    PROTECTED,
    is_protected,
    real_places,
    repository_of,
)
from retinue.sandbox.files.redaction import read_settings, redacted, secret_values
from retinue.sandbox.helper.protocol import HIDE, READ, TEXT, Mount, Mounts, above
from retinue.sandbox.scope import SandboxScope
from retinue.system.files import write_atomically

MASK = b"# Retinue masks this file, since it may hold secrets.\n"

# Files of these kinds as often hold public certificates.
_MAYBE_PUBLIC = (".pem",)
_OWN_FILES = "own-files.json"


class _Listing(NamedTuple):
    """What one folder holds that matters to the guards."""

    changed: float
    size: int
    folders: list[str]
    protected: list[str]
    secrets: list[str]
    denied: Mounts


class Guards:
    """Searches the workspace before each call. A folder that has not changed is not listed again."""

    def __init__(
        self,
        scope: SandboxScope,
        git: GitFolders | None,
        *,
        keeps_proxy: bool,
        copied: Collection[str] = (),
        within: Collection[str] = (),
    ) -> None:
        """`copied` names the user's files in a worktree. With `within`, only those folders are searched."""
        self._copied = copied
        self._within = within
        self._scope = scope
        self._git = git
        self._keeps_proxy = keeps_proxy
        self._root = str(scope.root)
        self._top = str(git.top) if git else self._root
        self._policy = scope.policy()
        self._rules = self._policy.deny_rules("read", "write")
        self._skipped = {str(folder) for folder in scope.private}
        self._listings: dict[str, _Listing] = {}
        self._is_guarded: dict[str, bool] = {}
        """Whether each protected or secret file that was seen is the user's, and so needs a guard."""
        self._idle_since = self._busy_since = 0.0
        record = read_settings(str(scope.folder / _OWN_FILES)) if scope.folder else None
        self._remembered: dict[str, float] = json.loads(record or "{}")
        self._own: set[str] = set()
        """Those of the files that a command made."""
        self._denied: Mounts = {}
        self._absent: list[str] = []
        self._index: tuple[object, Mounts] = None, {}
        self.masked: list[str] = []
        """The secret files that are masked."""

    def find(self) -> Mounts:
        """Return the guards as they must be now."""
        listings = list(self._scan())
        self._denied = {path: mount for listing in listings for path, mount in listing.denied.items()}
        self._absent = [path for name in PROTECTED if not os.path.lexists(path := f"{self._root}/{name}")]
        self._sort_new_files(listings)
        self._busy_since = time.time()
        protected = [path for each in listings for path in each.protected if self._is_guarded[path]]
        linked = list(real_places(protected, Path(self._top)))
        self._absent += [
            path for path in linked if is_under(path, [self._root]) and not os.path.lexists(path)
        ]
        guards: Mounts = dict.fromkeys([*protected, *filter(os.path.exists, linked)], (READ, ""))
        secrets = {path for each in listings for path in each.secrets if self._is_guarded[path]}
        masks = dict(filter(None, map(self._mask, sorted(secrets))))
        self.masked = list(masks)
        guards |= self._denied | self._git_settings(protected) | masks | self.hidden
        guards = {path: mount for path, mount in guards.items() if not _is_covered(path, mount, guards)}
        if len(guards) > limits.GUARDED_PATHS:
            message = f"over {limits.GUARDED_PATHS:,} paths would have to be guarded."
            raise SandboxError(f"{message} Deny rules can name folders instead of files.")
        return guards if self._scope.worktree or self._within else guards | self._index_without_hidden()

    @property
    def hidden(self) -> Mounts:
        """The paths that a deny rule hides."""
        return {path: mount for path, mount in self._denied.items() if mount[0] == HIDE}

    def set_aside(self) -> list[str]:
        """After a call, rename what it should not have been able to create, and return notes on that.

        No mount can guard what does not exist. It is not deleted, since it may be the user's own work.
        """
        created = list(filter(os.path.lexists, self._absent))
        if self._rules:
            found = (path for listing in self._scan() for path in listing.denied if path not in self._denied)
            created += [
                path
                for path in found
                if is_under(path, [self._root]) and self._denies(Capability.WRITE, path)
            ]
        notes = []
        for path in created:
            aside = f"{path}.refused-{os.urandom(3).hex()}"
            with suppress(FileNotFoundError, NotADirectoryError):
                os.rename(path, aside)
                self._denied[aside] = READ, ""
                name = os.path.relpath(path, self._root)
                notes.append(f"No command may create {name}, so it was renamed to {os.path.basename(aside)}.")
        started, self._idle_since = self._busy_since, time.time()
        if self._idle_since - started > limits.RESCAN_SECONDS:
            self._sort_new_files(list(self._scan()))
        return notes

    def remember_own_files(self) -> None:
        """Record which files the commands have made, for the conversation's next sandbox."""
        if self._idle_since and self._scope.folder:
            self._sort_new_files(list(self._scan()))
            own = {path: _changed_at(path) for path in self._own}
            if own != self._remembered:
                write_atomically(self._scope.folder / _OWN_FILES, json.dumps(own).encode())

    def _scan(self) -> Iterator[_Listing]:
        folders, seen, room = deque(self._starts()), set(), limits.SCANNED_ENTRIES
        while folders:
            if (folder := folders.popleft()) in seen or folder in self._skipped:
                continue
            seen.add(folder)
            try:
                listing = self._listing(folder)
            except PermissionError:  # One command may have closed it to this search, for the next to open.
                listing = _Listing(0, 0, [], [], [], {folder: (HIDE, "")})
            except OSError:
                continue
            if (room := room - listing.size) < 0:
                message = f"{self._top} has over {limits.SCANNED_ENTRIES:,} files to search for secrets."
                raise SandboxError(f"{message} Work in a smaller folder, or with --worktree.")
            folders += listing.folders
            yield listing

    def _starts(self) -> list[str]:
        if not self._within:
            return [*self._named_folders(), self._top]
        named = (folder for folder in self._named_folders() if is_under(folder, self._within))
        return [*named, *(folder for folder in self._within if os.path.basename(folder) not in BULKY)]

    def _listing(self, folder: str) -> _Listing:
        changed = os.stat(folder).st_ctime
        if (known := self._listings.get(folder)) and known.changed == changed:
            return known
        with os.scandir(folder) as scan:
            entries = {entry.name: entry for entry in scan}
        listing = _Listing(changed, len(entries), [], [], [], {})
        if self._rules:
            listing.denied.update(filter(None, map(self._denial, entries.values())))
        self._sort_entries(folder, entries, listing)
        if folder != self._top and not BULKY_MARKERS.isdisjoint(entries):
            listing.folders.clear()
        # A second change within one tick of the file system's clock would go unnoticed.
        if time.time() - changed > limits.SETTLED_SECONDS:
            self._listings[folder] = listing
        return listing

    def _sort_entries(self, folder: str, entries: "dict[str, os.DirEntry[str]]", listing: _Listing) -> None:
        inside = folder[len(self._top) :]
        # The copies are a worktree's only files of the user's that git does not track.
        is_users = not self._scope.worktree
        has_secrets = (is_users or self._copied) and may_hold_secret_name(inside, entries)
        for name, entry in entries.items():
            if is_protected(name):
                listing.protected.append(entry.path)
            if entry.is_dir(follow_symlinks=False):
                if name not in BULKY and name != ".git" and listing.denied.get(entry.path) != (HIDE, ""):
                    listing.folders.append(entry.path)
            elif (
                has_secrets
                and is_secret(path := f"{inside}/{name}")
                and (is_users or path[1:] in self._copied)
            ):
                listing.secrets.append(entry.path)

    def _denial(self, entry: "os.DirEntry[str]") -> tuple[str, Mount] | None:
        if self._denies(Capability.READ, entry.path) and not entry.is_symlink():
            return entry.path, (HIDE, "")
        return (entry.path, (READ, "")) if self._denies(Capability.WRITE, entry.path) else None

    def _denies(self, capability: Capability, path: str) -> bool:
        is_inside = path.startswith(f"{self._root}/")
        if not is_inside and is_under(self._root, [path]):
            return False
        name = path[len(self._root) + 1 :] if is_inside else os.path.relpath(path, self._root)
        return self._policy.rules_out(Effect("", "", (capability,), name))

    def _named_folders(self) -> Iterator[str]:
        """Yield the folders that the deny rules spell out, which are searched even if they are bulky."""
        for rule in self._rules:
            parts = PurePosixPath(rule.words[0]).parts[:-1]
            folder = os.path.join(self._root, *takewhile(lambda part: literal(part) == part, parts))
            if os.path.realpath(folder) == folder:
                yield folder

    def _sort_new_files(self, listings: list[_Listing]) -> None:
        """Decide which new files need a guard. What git tracks, or what a command made, is not secret."""
        secrets = defaultdict(list)
        for listing in listings:
            for path in {*listing.protected, *listing.secrets} - self._is_guarded.keys():
                changed = _changed_at(path)
                is_own = changed < self._idle_since or changed == self._remembered.get(path)
                self._is_guarded[path] = not is_own
                self._own.update([path] if is_own else [])
                if path in listing.secrets and not self._scope.worktree:
                    secrets[repository_of(Path(path).parent)].append(path)
            # The user may have saved one of these during a call, when no mask could be put on it.
            for path in listing.secrets if self._idle_since else ():
                if _changed_at(path) > self._busy_since - limits.SETTLED_SECONDS:
                    self._hide_values(path)
        for top, paths in secrets.items():
            if top:
                self._is_guarded |= dict.fromkeys(
                    GitFolders.at(top).tracked(self._scope.environ, paths), False
                )

    def _mask(self, path: str) -> tuple[str, Mount] | None:
        """Return the mask of a secret file. If it may be read instead, hide its values."""
        real, name = os.path.realpath(path), os.path.relpath(path, self._root)
        if not is_under(real, [self._top]) or not os.path.exists(real) or os.path.isdir(real):
            return None
        text = read_settings(real) or ""
        if path.endswith(_MAYBE_PUBLIC) and "PRIVATE KEY" not in text:
            return None
        reading = Effect("", "", (Capability.READ,), name, caution=CAUTION)
        if real in self._scope.revealed or self._scope.policy().decide(reading) is Decision.ALLOW:
            self._hide_values(path)
            return None
        if os.path.basename(path) == ".npmrc":  # It also names the project's registry.
            return real, (TEXT, MASK + os.fsencode(redacted(text, keeps_proxy=self._keeps_proxy)))
        return real, (TEXT, MASK)

    def _hide_values(self, path: str) -> None:
        self._scope.secrets.add(secret_values(read_settings(path) or "", os.path.basename(path)))

    def _git_settings(self, protected: list[str]) -> Mounts:
        """Return git's settings without credentials, for each repository whose settings have some."""
        folders = {Path(path) for path in protected if path.endswith("/.git") and os.path.isdir(path)}
        guards: Mounts = {}
        for folder in folders | ({self._git.common} if self._git else set()):
            for file in map(os.path.realpath, settings_files(folder)):
                text = read_settings(file) or ""
                safe = redacted(text, keeps_proxy=self._keeps_proxy)
                if safe != text and file not in self._scope.revealed:
                    guards[file] = TEXT, os.fsencode(safe)
        return guards

    def _index_without_hidden(self) -> Mounts:
        """Return a copy of git's index in which a hidden file does not count as changed."""
        if not (self._git and self.hidden and (index := self._git.own / "index").is_file()):
            return {}
        status = index.stat()
        key = status.st_ino, status.st_ctime_ns, self.hidden
        if key != self._index[0]:
            copy = self._git.index_skipping(self._scope.environ, index.read_bytes(), self.hidden)
            self._index = key, {str(index): (TEXT, copy)} if copy else {}
        return self._index[1]


def _changed_at(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return math.inf


def _is_covered(path: str, mount: Mount, guards: Mounts) -> bool:
    """Return whether a guard above already does what this one would."""
    outer = {guards[folder][0] for folder in above(path) if folder in guards}
    return HIDE in outer or (mount[0] == READ and READ in outer)
