"""Reading a task's change for what could make the checks pass without the work being right."""

import posixpath
import re
from collections.abc import Iterable

from msgspec import Struct

from retinue.services.fixing.limits import SCANNED_FILE_BYTES
from retinue.services.fixing.suspects import (
    Flag,
    check_programs,
    is_configuration,
    is_test,
    markers_of,
    new_suppressions,
    suppressions_in,
)
from retinue.services.tasks.commits import Commits, FileDifference, TreeEntry
from retinue.tools.text import printable_name

_CONFLICT = re.compile(rb"^(<{7}|>{7}) ", re.M)


class Inspection(Struct, frozen=True):
    conflicted: tuple[str, ...]
    """The files that have gained conflict markers."""
    suppressions: tuple[Flag, ...]
    edits: tuple[Flag, ...]
    """The changes to tests and to checkers' settings, apart from added tests."""
    with_old_tests: str | None
    """If there are any, a commit with the task's code and the base's tests and settings."""


def inspect(commits: Commits, base: str, commit: str, checks: Iterable[str], prefix: str) -> Inspection:
    """`prefix` is the workspace's path within the repository, where the checks run."""
    differences = commits.differences(base, commit)
    blobs = (entry.blob for each in differences if each.after for entry in each if entry)
    contents = commits.contents(blobs, SCANNED_FILE_BYTES)
    conflicted: list[str] = []
    added: list[Flag] = []
    for before, after in differences:
        if after:
            old, new = contents.get(before.blob, b"") if before else b"", contents.get(after.blob, b"")
            name = printable_name(after.path)
            if len(_CONFLICT.findall(new)) > len(_CONFLICT.findall(old)):
                conflicted.append(name)
            known = markers_of(suppressions_in(name, old))
            added += new_suppressions(name, known, list(suppressions_in(name, new)))
    programs = {posixpath.normpath(prefix + path) for path in check_programs(checks)}
    edits, originals = _edits_of_checks(differences, programs)
    with_old_tests = commits.with_files(commit, originals, "The base's tests") if edits else None
    return Inspection(tuple(conflicted), tuple(added), tuple(edits), with_old_tests)


def _edits_of_checks(
    differences: list[FileDifference], programs: set[str]
) -> tuple[list[Flag], list[TreeEntry]]:
    """Return a flag for each edit of a test or a setting, and the entries that take all of them back."""
    olds = {each.before.path: each.before for each in differences if each.before}
    news = {each.after.path: each.after for each in differences if each.after}
    flags, originals = [], []
    for path, entry in sorted((news | olds).items()):
        is_setting = path in programs or is_configuration(path)
        if not (is_setting or is_test(path)):
            continue
        verb = "added" if path not in olds else "changed" if path in news else "deleted"
        originals.append(entry if path in olds else entry._replace(mode="0"))
        if is_setting or verb != "added":
            flags.append(
                Flag(kind=f"{verb}_{'configuration' if is_setting else 'test'}", path=printable_name(path))
            )
    return flags, originals
