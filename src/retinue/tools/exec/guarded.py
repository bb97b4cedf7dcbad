"""Finding what a command may not write, or read, in the workspace."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.globs import literal
from retinue.core.permissions.policy import Policy
from retinue.core.permissions.rules import parse_rule
from retinue.tools import limits
from retinue.tools.workspace.protection import BULKY, PROTECTED, is_protected, real_places

_Rules = tuple[tuple[str, ...], tuple[tuple[str, str], ...]]


class Guarded(NamedTuple):
    read_only: set[str]
    hidden: set[str]
    is_complete: bool
    """Whether the deny rules were tried on the whole workspace."""


class _Listing(NamedTuple):
    size: int
    folders: list[str]
    read_only: list[str]
    hidden: list[str]


def find_guarded(root: Path, policy: Policy) -> Guarded:
    rules = (tuple(filter(_names_a_path, policy.deny)), policy.deny_above)
    read_only = {str(root / name) for name in PROTECTED if os.path.lexists(root / name)}
    hidden: set[str] = set()
    folders, seen = deque([*_named_folders(root, rules), str(root)]), set()
    room = limits.RULE_SCAN_ENTRIES if any(rules) else limits.LINK_SCAN_ENTRIES
    while folders and room > 0:
        if (folder := folders.popleft()) not in seen:
            seen.add(folder)
            try:
                changed = os.stat(folder).st_ctime
                # A second change within one tick of the file system's clock would go unnoticed.
                is_settled = time.time() - changed > limits.SETTLED_SECONDS
                # One listing too many would push out each of the others just before its next use.
                look = _list if is_settled and len(seen) <= limits.REMEMBERED_FOLDERS else _list.__wrapped__
                listing = look(folder, changed, str(root), rules)
            except PermissionError:
                hidden.add(folder)  # one command may have closed it to this search, for the next to open
                continue
            except OSError:
                continue
            room -= listing.size
            folders += listing.folders
            read_only.update(listing.read_only)
            hidden.update(listing.hidden)
    settings = [path for path in read_only if is_protected(os.path.basename(path))]
    read_only.update(filter(os.path.exists, real_places(settings, root)))
    return Guarded(read_only, hidden, room > 0 or not any(rules))


@lru_cache(limits.REMEMBERED_FOLDERS)
def _list(folder: str, changed: float, root: str, rules: _Rules) -> _Listing:
    """`changed` is there for the cache."""
    with os.scandir(folder) as scan:
        entries = list(islice(scan, limits.RULE_SCAN_ENTRIES))
    listing, policy = _Listing(len(entries), [], [], []), Policy({}, (), *rules)

    def denies(capability: Capability, path: str) -> bool:
        return any(rules) and policy.rules_out(Effect("", "", (capability,), path[len(root) :].lstrip("/")))

    for entry in entries:
        if denies(Capability.READ, entry.path) and not entry.is_symlink():
            listing.hidden.append(entry.path)
            continue
        if is_protected(entry.name) or denies(Capability.WRITE, entry.path):
            listing.read_only.append(entry.path)
        if entry.is_dir(follow_symlinks=False) and entry.name not in BULKY and entry.name != ".git":
            listing.folders.append(entry.path)
    return listing


def _names_a_path(rule: str) -> bool:
    return parse_rule(rule).subject in ("read", "write")


def _named_folders(root: Path, rules: _Rules) -> Iterator[str]:
    """Those that a rule spells out are looked into first, and even where the search would not go."""
    for rule in rules[0]:
        parts = PurePosixPath(parse_rule(rule).words[0]).parts[:-1]
        folder = str(root.joinpath(*takewhile(lambda part: literal(part) == part, parts)))
        if os.path.realpath(folder) == folder:
            yield folder


def absent_settings(root: Path) -> list[Path]:
    return [root / name for name in sorted(PROTECTED) if not os.path.lexists(root / name)]


def set_aside(absent: list[Path]) -> list[str]:
    """No mount can guard what does not exist, so what appears is renamed. It may be the user's own work."""
    notes = []
    for path in filter(os.path.lexists, absent):
        aside = path.with_name(f"{path.name}.refused-{os.urandom(3).hex()}")
        with suppress(FileNotFoundError):
            path.rename(aside)
            notes.append(f"No command may create {path.name}, so it was renamed to {aside.name}.")
    return notes
