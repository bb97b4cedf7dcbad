"""Committing what a sync changed, and none of the user's own work.

The commit is made aside, in an index of its own. Only then does it land, so a crash cannot make two.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from msgspec import Struct

from retinue.codegen.runner.ownership import OWNED
from retinue.core.errors import RetinueError, UsageError
from retinue.services.sync.baseline import owned_files
from retinue.services.sync.git import Git, terminated
from retinue.services.sync.protected_files import ProtectedFiles
from retinue.services.sync.spec import ApiPaths
from retinue.tools.text import printable

_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply/rebasing": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
"""What git keeps during each operation, as a file or as a reference."""
Unsaved = dict[str, str]
"""The files with uncommitted work, by path from the top, each with the blob of its content if any."""
_Entries = dict[str, str]
"""Each path's mode and blob."""


class CommitDraft(Struct, frozen=True):
    """A commit that is on no branch yet."""

    commit: str | None = None
    """None where there is nothing to commit, or something is `entangled`."""
    parent: str | None = None
    index: _Entries = {}
    """What the user's index must take over."""
    entangled: list[str] = []
    """Files in which the agent's edits cannot be told from the user's uncommitted ones."""
    left_out: list[str] = []
    """Files that the agent edited and that are not the repository's yet."""


def require_committable(git: Git) -> None:
    if git.answer("rev-parse", "--is-inside-work-tree") != "true":
        message = f"--commit needs a git repository, and git finds none at {git.folder}."
        raise UsageError("no_repository", message, "Run `git init`, or leave out --commit.")
    if not (git.answer("var", "GIT_AUTHOR_IDENT") and git.answer("var", "GIT_COMMITTER_IDENT")):
        hint = "Set `git config user.name` and `git config user.email`."
        raise UsageError("no_identity", "--commit needs a name and an address to commit under.", hint)
    _require_calm(git)


def unsaved_work(git: Git) -> Unsaved:
    """Call it before an agent edits anything. What is ignored counts, since the agent may change that."""
    top = git.at_top()
    status = git.fields("status", "--porcelain", "--no-renames", "-uall", "--ignored=matching", ".")
    states = {line[3:].removesuffix("/"): line[:2] for line in status if printable(line) == line}
    tracked = [path for path, state in states.items() if state not in ("??", "!!") and _is_plain(top, path)]
    lines = "".join(f"./{path}\n" for path in tracked)
    blobs = top.line("hash-object", "-w", "--stdin-paths", given=os.fsencode(lines)).split()
    return dict.fromkeys(states, "") | dict(zip(tracked, blobs, strict=True))


def draft(
    git: Git,
    places: Sequence[ApiPaths],
    holdings: ProtectedFiles,
    edited: Iterable[str],
    unsaved: Unsaved,
    message: str,
) -> CommitDraft:
    _require_calm(git)
    top, parent = git.at_top(), git.head()
    committed = _entries(top.fields("ls-tree", "-r", parent), blob=2) if parent else {}
    seen = {*top.visible_files(), *committed}
    whole = [*holdings.schemas, *holdings.generated, *_generated_before(git, places)]
    ours = {git.prefix + path for path in whole} & seen
    edits = {git.prefix + path for path in edited} - ours
    left_out = {path for path in edits - committed.keys() if path not in seen or _is_among(path, unsaved)}
    shared = sorted((edits - left_out) & unsaved.keys())
    with TemporaryDirectory() as scratch:
        index = f"{scratch}/index"
        top("read-tree", parent or "--empty", index=index)
        paths = ours | (edits - left_out)
        top(
            "update-index", "--add", "--remove", "-z", "--stdin", given=terminated(sorted(paths)), index=index
        )
        present = _entries(top.fields("ls-files", "--stage", index=index))
        staged = _entries(top.fields("ls-files", "--stage"))
        for_commit = {
            path: _replayed(top, unsaved[path], present.get(path), committed[path]) for path in shared
        }
        for_index = {
            path: _replayed(top, unsaved[path], present.get(path), staged.get(path)) for path in shared
        }
        if entangled := [path for path in shared if not (for_commit[path] and for_index[path])]:
            return CommitDraft(entangled=_below(git, entangled))
        _update_index(top, for_commit, index)
        tree = top.line("write-tree", index=index)
    if parent and tree == top.line("rev-parse", f"{parent}^{{tree}}"):
        return CommitDraft(left_out=_below(git, left_out))
    options = ["-p", parent] if parent else []
    options += ["--gpg-sign"] * (top.answer("config", "--type=bool", "commit.gpgSign") == "true")
    commit = top.line("commit-tree", *options, tree, given=message.encode())
    gone = f"0 {'0' * len(tree)}"
    entries = {path: present.get(path, gone) for path in paths} | for_index
    differing = {path: entry for path, entry in entries.items() if entry != staged.get(path, gone)}
    return CommitDraft(commit, parent, differing, left_out=_below(git, left_out))


def land(git: Git, made: CommitDraft) -> bool:
    """False if the branch has moved since the draft was made. Doing it twice is harmless."""
    if not made.commit or git.answer("merge-base", "--is-ancestor", made.commit, "HEAD") is not None:
        return True
    if git.head() != made.parent:
        return False
    _update_index(git.at_top(), made.index)
    git("update-ref", "-m", "retinue sync", "HEAD", made.commit, made.parent or "")
    return True


def _require_calm(git: Git) -> None:
    for name, operation in _UNDER_WAY.items():
        is_reference = name.isupper() and git.answer("rev-parse", "--verify", name)
        if is_reference or os.path.exists(git.folder / git.line("rev-parse", "--git-path", name)):
            message = f"--commit cannot commit in the middle of a {operation}."
            raise UsageError("git_busy", message, f"Finish it, or run `git {operation} --abort`.")


def _generated_before(git: Git, places: Sequence[ApiPaths]) -> Iterable[str]:
    """As the last commit has them, so that those which are generated no more are deleted."""
    for place in places:
        output = os.path.relpath(os.path.realpath(git.folder / place.output), git.folder)
        record = git.answer("cat-file", "blob", f"HEAD:./{output}/{OWNED}") or ""
        paths = (os.path.normpath(f"{output}/{path}") for path in owned_files(os.fsencode(record)))
        yield from (path for path in paths if not os.path.lexists(git.folder / path))


def _replayed(top: Git, before: str, after: str | None, onto: str | None) -> str:
    """The entry `onto`, with the edit from the blob `before` to the entry `after`. Empty if they clash."""
    if not (before and after and onto):
        return ""
    mode, ours = onto.split()
    with TemporaryDirectory() as scratch:
        files = [f"{scratch}/{name}" for name in ("ours", "base", "theirs")]
        for file, blob in zip(files, (ours, before, after.split()[1]), strict=True):
            Path(file).write_bytes(top("cat-file", "blob", blob))
        try:
            merged = top("merge-file", "--stdout", *files)
        except RetinueError:
            return ""
    return f"{mode} {top.line('hash-object', '-w', '--stdin', given=merged)}"


def _update_index(top: Git, entries: _Entries, index: str | None = None) -> None:
    lines = (f"{entry}\t{path}" for path, entry in entries.items())
    top("update-index", "-z", "--index-info", given=terminated(lines), index=index)


def _entries(lines: Iterable[str], blob: int = 1) -> _Entries:
    """`blob` says which word of a line is the blob."""
    split = ((words.split(), path) for words, _, path in (line.partition("\t") for line in lines))
    return {path: f"{words[0]} {words[blob]}" for words, path in split}


def _is_plain(top: Git, path: str) -> bool:
    return path.isprintable() and os.path.isfile(top.folder / path) and not os.path.islink(top.folder / path)


def _is_among(path: str, places: Collection[str]) -> bool:
    return any(str(each) in places for each in (path, *PurePosixPath(path).parents))


def _below(git: Git, paths: Collection[str]) -> list[str]:
    return sorted(path.removeprefix(git.prefix) for path in paths)
