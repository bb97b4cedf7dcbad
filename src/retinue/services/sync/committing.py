"""Commits what a sync changed, and none of the user's own work.

The commit is drafted in a separate index and only then put on the branch, so a crash cannot make two.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from retinue.codegen.runner.output import IGNORE
from retinue.codegen.runner.ownership import OWNED
from retinue.core.errors import RetinueError, UsageError
from retinue.services.context.git import Git, null_terminated
from retinue.services.sync.generated.baseline import committed_records
from retinue.services.sync.generated.protected_files import ProtectedFiles
from retinue.services.sync.spec import ApiPaths
from retinue.system.scratch import scratch_folder
from retinue.tools.text import printable

_IN_PROGRESS = {
    "rebase-merge": "rebase",
    "rebase-apply/rebasing": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
"""The file or reference that git keeps while each operation is in progress."""
Unsaved = dict[str, str]
"""The files with uncommitted work, by path from the repository's top, each with its content's blob if any."""
_Entries = dict[str, str]
"""Index entries: the mode and the blob of each path."""


class CommitDraft(Struct, frozen=True):
    """A commit that is on no branch yet."""

    commit: str | None = None
    """The commit's id, or None if there is nothing to commit or a file is `entangled`."""
    parent: str | None = None
    index: _Entries = {}
    """The entries to put into the user's index."""
    entangled: list[str] = []
    """Files in which the agent's edits cannot be told from the user's uncommitted ones."""
    left_out: list[str] = []
    """Files that the agent edited and that git does not track yet."""
    still_staged: list[str] = []
    """Schemas of which the user has staged another version than the commit has."""


def require_committable(git: Git) -> None:
    if git.query("rev-parse", "--is-inside-work-tree") != "true":
        message = f"--commit needs a git repository, and git finds none at {git.folder}."
        raise UsageError("no_repository", message, "Run `git init`, or leave out --commit.")
    if not (git.query("var", "GIT_AUTHOR_IDENT") and git.query("var", "GIT_COMMITTER_IDENT")):
        hint = "Set `git config user.name` and `git config user.email`."
        raise UsageError("no_identity", "--commit needs a name and an address to commit under.", hint)
    _require_no_operation(git)


def unsaved_work(git: Git) -> Unsaved:
    """Record the user's uncommitted work. Call this before an agent edits anything.

    Ignored files count too, since the agent may change what is ignored.
    """
    top = git.at_top()
    status = git.fields("status", "--porcelain", "--no-renames", "-uall", "--ignored=matching", ".")
    states = {line[3:].removesuffix("/"): line[:2] for line in status if printable(line) == line}
    tracked = [path for path, state in states.items() if state not in ("??", "!!") and _is_plain(top, path)]
    lines = "".join(f"./{path}\n" for path in tracked)
    blobs = top.line("hash-object", "-w", "--stdin-paths", given=os.fsencode(lines)).split()
    return dict.fromkeys(states, "") | dict(zip(tracked, blobs, strict=True))


def draft(
    git: Git,
    api_paths: Sequence[ApiPaths],
    protected: ProtectedFiles,
    edited: Iterable[str],
    unsaved: Unsaved,
    message: str,
) -> CommitDraft:
    """Make a commit of the schemas, the generated files and the agent's edits, without moving a branch."""
    _require_no_operation(git)
    top, parent = git.at_top(), git.head()
    committed = _entries(top.fields("ls-tree", "-r", parent), blob=2) if parent else {}
    visible = {*top.visible_files(), *committed}
    owned = [*protected.schemas, *protected.generated, *_removed_generated_files(git, api_paths)]
    ours = {git.prefix + path for path in owned} & visible
    edits = {git.prefix + path for path in edited} - ours
    left_out = {path for path in edits - committed.keys() if path not in visible or _is_within(path, unsaved)}
    shared = sorted((edits - left_out) & unsaved.keys())
    with scratch_folder() as scratch:
        index = f"{scratch}/index"
        top("read-tree", parent or "--empty", index=index)
        paths = ours | (edits - left_out)
        top(
            "update-index",
            "--add",
            "--remove",
            "-z",
            "--stdin",
            given=null_terminated(sorted(paths)),
            index=index,
        )
        present = _entries(top.fields("ls-files", "--stage", index=index))
        staged = _entries(top.fields("ls-files", "--stage"))
        for_commit = {
            path: _replay_edit(top, unsaved[path], present.get(path), committed[path]) for path in shared
        }
        for_index = {
            path: _replay_edit(top, unsaved[path], present.get(path), staged.get(path)) for path in shared
        }
        if entangled := [path for path in shared if not (for_commit[path] and for_index[path])]:
            return CommitDraft(entangled=_relative_to_workspace(git, entangled))
        _update_index(top, for_commit, index)
        tree = top.line("write-tree", index=index)
    if parent and tree == top.line("rev-parse", f"{parent}^{{tree}}"):
        return CommitDraft(left_out=_relative_to_workspace(git, left_out))
    options = ["-p", parent] if parent else []
    if top.query("config", "--type=bool", "commit.gpgSign") == "true":
        options.append("--gpg-sign")
    commit = top.line("commit-tree", *options, tree, given=message.encode())
    gone = f"0 {'0' * len(tree)}"
    entries = {path: present.get(path, gone) for path in paths} | for_index
    differing = {path: entry for path, entry in entries.items() if entry != staged.get(path, gone)}
    # The index may hold the only copy of a schema that the user staged and then changed again.
    schemas = {git.prefix + path for path in protected.schemas} & differing.keys()
    still_staged = schemas.intersection(top.fields("diff", "--cached", "--name-only", "--no-renames"))
    return CommitDraft(
        commit,
        parent,
        {path: entry for path, entry in differing.items() if path not in still_staged},
        left_out=_relative_to_workspace(git, left_out),
        still_staged=_relative_to_workspace(git, still_staged),
    )


def land(git: Git, commit_draft: CommitDraft) -> bool:
    """Put a draft on the branch, and return False if the branch has moved. Landing twice is harmless."""
    if (
        not commit_draft.commit
        or git.query("merge-base", "--is-ancestor", commit_draft.commit, "HEAD") is not None
    ):
        return True
    if git.head() != commit_draft.parent:
        return False
    _update_index(git.at_top(), commit_draft.index)
    git("update-ref", "-m", "retinue sync", "HEAD", commit_draft.commit, commit_draft.parent or "")
    return True


def _require_no_operation(git: Git) -> None:
    """Raise if a rebase, a merge or a similar operation is in progress."""
    for name, operation in _IN_PROGRESS.items():
        is_reference = name.isupper() and git.query("rev-parse", "--verify", name)
        if is_reference or os.path.exists(git.folder / git.line("rev-parse", "--git-path", name)):
            message = f"--commit cannot commit in the middle of a {operation}."
            raise UsageError("git_busy", message, f"Finish it, or run `git {operation} --abort`.")


def _removed_generated_files(git: Git, api_paths: Sequence[ApiPaths]) -> Iterable[str]:
    """Yield the last commit's generated files that no longer exist, so that the commit deletes them."""
    for api in api_paths:
        output = os.path.relpath(os.path.realpath(git.folder / api.output), git.folder)
        for prefix, record in committed_records(str(git.folder / output), git).items():
            names = (*record.files, OWNED, IGNORE) if prefix else record.files
            paths = (os.path.normpath(f"{output}/{prefix}{name}") for name in names)
            yield from (path for path in paths if not os.path.lexists(git.folder / path))


def _replay_edit(top: Git, before: str, after: str | None, onto: str | None) -> str:
    """Apply the edit from blob `before` to entry `after` on the entry `onto`. Return "" on a conflict."""
    if not (before and after and onto):
        return ""
    mode, ours = onto.split()
    with scratch_folder() as scratch:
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
    top("update-index", "-z", "--index-info", given=null_terminated(lines), index=index)


def _entries(lines: Iterable[str], blob: int = 1) -> _Entries:
    """Parse git's listing of a tree or an index. `blob` is the position of the blob in a line."""
    split = ((words.split(), path) for words, _, path in (line.partition("\t") for line in lines))
    return {path: f"{words[0]} {words[blob]}" for words, path in split}


def _is_plain(top: Git, path: str) -> bool:
    return path.isprintable() and os.path.isfile(top.folder / path) and not os.path.islink(top.folder / path)


def _is_within(path: str, api_paths: Collection[str]) -> bool:
    return any(str(each) in api_paths for each in (path, *PurePosixPath(path).parents))


def _relative_to_workspace(git: Git, paths: Collection[str]) -> list[str]:
    """Return paths from the repository's top as sorted paths from the workspace."""
    return sorted(path.removeprefix(git.prefix) for path in paths)
