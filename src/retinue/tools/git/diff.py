"""The `git_diff` tool."""

import os
import re
from pathlib import Path
from typing import Any

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.tools import limits
from retinue.tools.definition import boolean, built_in, string
from retinue.tools.files.diffs import unified_diff
from retinue.tools.git.patches import patch_text
from retinue.tools.git.repository import Repository
from retinue.tools.text import clip, decode, printable_name, with_notes
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.opening import read_up_to
from retinue.tools.workspace.paths import is_private, locate
from retinue.tools.workspace.sensitive import is_withheld, withheld_note

_OPTIONS = ("--no-ext-diff", "--no-textconv", "--submodule=short", "-M")

Change = tuple[str | None, list[str]]
"""The counts of changed lines (None for an untracked file), and the name, or both names of a rename."""


@built_in(
    "git_diff",
    "Show changes as a unified diff. By default: all that is not committed, new files included.",
    revision=string("Compare with this commit instead of HEAD, or compare two, as in main...HEAD."),
    only=string("Only the staged or the unstaged changes.", enum=["staged", "unstaged"]),
    path=string("Only this file or folder."),
    stat=boolean("Only name the files and count their changed lines."),
)
def git_diff(arguments: dict[str, Any], context: ToolContext) -> Action:
    place = locate(arguments.get("path", "."), context)
    revision, only = arguments.get("revision", ""), arguments.get("only")
    if revision.startswith("-") or ":" in revision or not revision.isprintable():
        raise _bad_revision(revision)
    if only and (".." in revision or (only == "unstaged" and revision not in ("", "HEAD"))):
        raise ToolError("bad_arguments", f"`only: {only}` does not go with that `revision`. Drop one.")

    async def perform() -> Output:
        repository = await Repository.open(context)
        command = [*await _comparison(repository, revision, only), *_OPTIONS, repository.submodules]
        if repository.prefix:
            command.append(f"--relative={repository.prefix}")
        scope = repository.pathspec(place.name)
        changes = _changes(await repository.fields(*command, "--numstat", "-z", "--", scope))
        if only != "staged" and ".." not in revision:
            new = await repository.fields("ls-files", "--others", "--exclude-standard", "-z", "--", scope)
            changes += [(None, [repository.name_of(path)]) for path in new]
        return Output(await _report(repository, command, changes, arguments.get("stat", False), context))

    summary = " ".join(filter(None, ["git diff", only, revision, None if place.name == "." else place.name]))
    return Action(Effect("git_diff", summary, (Capability.READ,), place.name), perform)


async def _comparison(repository: Repository, revision: str, only: str | None) -> list[str]:
    """Return the git command for a comparison. It is plumbing, because `git diff` rewrites the index."""
    if only == "unstaged":
        return ["diff-files", "--ours"]
    if ".." in revision:
        left, dots, right = re.split(r"(\.{2,3})", revision, maxsplit=1)
        old, new = await _commit(repository, left or "HEAD"), await _commit(repository, right or "HEAD")
        if dots == "...":
            old = await repository.line("merge-base", old, new)
            if not old:
                raise ToolError("bad_revision", f"The sides of {revision} share no commit. Use two dots.")
        return ["diff-tree", "-r", old, new]
    cached = ["--cached"] if only == "staged" else []
    return ["diff-index", *cached, await _commit(repository, revision or "HEAD")]


async def _commit(repository: Repository, revision: str) -> str:
    """Resolve a revision to a commit. A blob or tree is refused: it could show a file by another name."""
    if not revision.startswith(("-", "^")):
        if commit := await repository.line("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}"):
            return commit
        if revision == "HEAD":  # nothing is committed yet
            return await repository.line("hash-object", "-t", "tree", "--stdin")
    raise _bad_revision(revision)


def _bad_revision(revision: str) -> ToolError:
    return ToolError("bad_revision", f"{revision!r} names no commit. Give a branch, tag or hash, or HEAD~1.")


def _changes(numstat: list[str]) -> list[Change]:
    changes: dict[tuple[str, ...], str] = {}  # a file in conflict is listed twice
    fields = iter(numstat)
    for field in fields:
        added, removed, name = field.split("\t", 2)
        names = (name,) if name else (next(fields), next(fields))
        changes[names] = "binary" if added == "-" else f"+{added} -{removed}"
    return [(counts, list(names)) for names, counts in changes.items()]


async def _report(
    repository: Repository, command: list[str], changes: list[Change], stat: bool, context: ToolContext
) -> str:
    shown: list[Change] = []
    withheld: list[str] = []
    private: list[str] = []
    deadline = Deadline(limits.GIT_SECONDS)
    for counts, names in changes:
        await deadline.in_time()
        if any(is_private(f"{context.root}/{name}", context) for name in names):
            private += names
        elif any(is_withheld(name, context) for name in names):
            withheld += names
        else:
            shown.append((counts, names))
    more = len(shown) - limits.DIFF_FILES
    shown = shown[: limits.DIFF_FILES]
    if stat:
        text = "\n".join(f"{printable_name(' -> '.join(names))} {counts or 'new'}" for counts, names in shown)
    else:
        text = await _patch(repository, command, shown, withheld + private, context.root)
        for counts, names in shown:
            if not counts and len(text) <= limits.DIFF_BYTES:
                await deadline.in_time()
                text += _new_file(names[0], context)
    kept = clip(text, limits.DIFF_BYTES)
    return with_notes(
        kept or ("" if withheld else "No changes."),
        withheld_note(withheld),
        "The diff is cut short. Use `stat`, then give a `path`." if kept != text else None,
        f"{more:,} more files changed. Give a `path`." if more > 0 else None,
    )


async def _patch(
    repository: Repository, command: list[str], shown: list[Change], hidden: list[str], root: Path
) -> str:
    if not (tracked := [name for counts, names in shown if counts for name in names]):
        return ""
    # A name also selects all below it, where a file has become a folder.
    folders = tuple(f"{name}/" for name in tracked)
    below = [name for name in hidden if name.startswith(folders)]
    pathspecs = [*map(repository.pathspec, tracked), *(repository.pathspec(n, exclude=True) for n in below)]
    patch, _ = await repository.run(*command, "--patch", "--", *pathspecs)
    return await patch_text(patch, repository, root, tracked)


def _new_file(name: str, context: ToolContext) -> str:
    path, shown = context.root / name, printable_name(name)
    header = f"diff --git a/{shown} b/{shown}\nnew file, untracked\n"
    try:
        if path.is_symlink():
            return f"{header}A symlink to {printable_name(os.readlink(path))}\n"
        if name.endswith("/"):
            return f"{header}A repository of its own\n"
        decoded = decode(read_up_to(path, limits.DIFF_BYTES))
    except OSError as error:
        return f"{header}Not shown: {error.strerror}\n"
    return header + (unified_diff(name, None, decoded[0]) if decoded else "A binary file\n")
