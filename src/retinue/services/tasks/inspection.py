"""Reading a task's change for what could make the checks pass without the work being right."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from retinue.core.digests import digest, digest_of
from retinue.services.context.worktree_part import SUBMODULE_MODE
from retinue.services.fixing.inline_tests import InlineTest, inline_tests
from retinue.services.fixing.limits import SCANNED_FILE_BYTES
from retinue.services.fixing.scripts import check_programs
from retinue.services.fixing.suspects import (
    is_configuration,
    is_test,
    markers_of,
    new_suppressions,
    suppressions_in,
)
from retinue.services.tasks import limits
from retinue.services.tasks.commits import Commits, FileDifference, TreeEntry
from retinue.services.tasks.report import TaskFlag
from retinue.tools.text import printable_name

MARKERS, UNRESOLVED = "conflict_markers", "unresolved_conflict"
_CONFLICT = re.compile(rb"^(<{7}|>{7}) ", re.M)
_DIGEST_CHARACTERS = 16


class Trial(Struct, frozen=True):
    """A commit with the task's code and the base's versions of some files, and the flags if it fails."""

    commit: str
    flags: tuple[TaskFlag, ...]


class Inspection(Struct, frozen=True):
    flags: tuple[TaskFlag, ...]
    """The flags that hold whatever the checks say."""
    trials: tuple[Trial, ...]


def inspect(
    commits: Commits,
    base: str,
    commit: str,
    checks: Iterable[str],
    prefix: str,
    conflicts: Sequence[TaskFlag],
) -> Inspection:
    """`prefix` is the workspace's path in the repository. `conflicts` are those that a rebase has left."""
    differences = commits.differences(base, commit)
    contents = commits.contents(
        (entry.blob for each in differences for entry in each if entry), SCANNED_FILE_BYTES
    )
    flags = [flag for each in differences for flag in _flags_of(each, contents)]
    flags += _lost_inline_tests(differences, contents)
    if conflicts:
        blobs = {printable_name(path): blob for path, blob in commits.blobs(commit).items()}
        flags += [flag for flag in conflicts if flag.edit == blobs.get(flag.path, "")]

    def read(path: str) -> str:
        return commits.git.query("cat-file", "blob", f"{base}:{posixpath.normpath(prefix + path)}") or ""

    programs = {posixpath.normpath(prefix + path) for path in check_programs(checks, read)}
    olds = {each.before.path: each.before for each in differences if each.before}
    news = {each.after.path: each.after for each in differences if each.after}
    known = {path for path in olds | news if is_test(path) or is_configuration(path)}
    trials, originals = [], []
    # A program may be the task's own code too, and its old version would hide what the tests find.
    for paths in (known, programs.intersection(olds | news) - known):
        edits = [_edit_of(path, olds.get(path), news.get(path), contents) for path in sorted(paths)]
        originals += [olds.get(path) or news[path]._replace(mode="0") for path in paths]
        if edits := [flag for flag in edits if flag.kind != "added_test"]:
            trials.append(Trial(commits.with_files(commit, originals, "The base's tests"), tuple(edits)))
    return Inspection(tuple(flags), tuple(trials))


def conflict_flags(commits: Commits, tree: str, paths: Iterable[str]) -> list[TaskFlag]:
    """Return a flag for each conflict in a merged tree, which holds until its file is edited."""
    blobs = commits.blobs(tree)
    return [TaskFlag(kind=UNRESOLVED, path=printable_name(path), edit=blobs.get(path, "")) for path in paths]


def abridged_flags(flags: list[TaskFlag]) -> tuple[TaskFlag, ...]:
    """Return as many flags as a report holds, and one that stands for the rest."""
    shown, rest = flags[: limits.REPORTED_FLAGS], flags[limits.REPORTED_FLAGS :]
    if rest:
        edit = digest_of([flag.identity for flag in rest])
        shown.append(TaskFlag(kind="more_flags", path=".", text=f"{len(rest):,} are left out", edit=edit))
    return tuple(shown)


def _flags_of(difference: FileDifference, contents: Mapping[str, bytes]) -> Iterator[TaskFlag]:
    before, after = difference
    if not after:
        return
    name = printable_name(after.path)
    if after.mode == SUBMODULE_MODE:
        yield TaskFlag(
            kind="changed_submodule", path=name, text="its tests are not compared", edit=after.blob
        )
    old, new = contents.get(before.blob, b"") if before else b"", contents.get(after.blob, b"")
    if len(_CONFLICT.findall(new)) > len(_CONFLICT.findall(old)):
        yield TaskFlag(kind=MARKERS, path=name, edit=_digest_of_edit(before, after, contents))
    for flag in new_suppressions(
        name, markers_of(suppressions_in(name, old)), list(suppressions_in(name, new))
    ):
        yield TaskFlag(**asdict(flag), edit=_digest_of_edit(before, after, contents))


def _lost_inline_tests(
    differences: Sequence[FileDifference], contents: Mapping[str, bytes]
) -> Iterator[TaskFlag]:
    """Flag each test in a source file that is nowhere as it was. No trial can part it from that code."""

    def tests_in(entry: TreeEntry | None) -> list[InlineTest]:
        return inline_tests(entry.path, contents.get(entry.blob, b"")) if entry else []

    kept = {test.code for each in differences for test in tests_in(each.after)}
    for before, after in differences:
        if not before or is_test(before.path):
            continue
        if lines := [test.line for test in tests_in(before) if test.code not in kept]:
            flag = TaskFlag(
                kind="changed_test" if after else "deleted_test",
                path=printable_name(before.path),
                text="it is in a source file, so its old version cannot be run",
                edit=_digest_of_edit(before, after, contents),
            )
            yield from (replace(flag, line=line) for line in lines)


def _edit_of(
    path: str, before: TreeEntry | None, after: TreeEntry | None, contents: Mapping[str, bytes]
) -> TaskFlag:
    verb = "changed" if before and after else "deleted" if before else "added"
    what = "test" if is_test(path) and not is_configuration(path) else "configuration"
    return TaskFlag(
        kind=f"{verb}_{what}", path=printable_name(path), edit=_digest_of_edit(before, after, contents)
    )


def _digest_of_edit(before: TreeEntry | None, after: TreeEntry | None, contents: Mapping[str, bytes]) -> str:
    """Return a digest of the lines that are added and removed, which a clean rebase keeps."""
    old, new = (
        Counter(contents.get(each.blob, each.blob.encode()).split(b"\n") if each else ())
        for each in (before, after)
    )
    return digest(repr([sorted((old - new).items()), sorted((new - old).items())]).encode())[
        :_DIGEST_CHARACTERS
    ]
