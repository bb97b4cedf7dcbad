"""Finding the submodules that the user has checked out, from which a worktree gets its own."""

import os
from collections.abc import Iterator, Mapping

from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.submodules import Submodule
from retinue.services.context.worktree_part import SUBMODULE_MODE, GitCommand


def find_submodules(
    environ: Mapping[str, str], checkout: GitFolders, commit: str, prefix: str = ""
) -> Iterator[Submodule]:
    """Yield the submodules of a commit that are checked out in `checkout`, each before those inside it."""
    if not (checkout.top / ".gitmodules").exists():
        return
    used = set()
    for entry in GitCommand(environ, checkout.common, checkout.common).fields("ls-tree", "-r", commit):
        words, _, name = entry.partition("\t")
        if not (words.startswith(SUBMODULE_MODE) and os.path.exists(checkout.top / name / ".git")):
            continue
        found, base = GitFolders.at(checkout.top / name), words.split()[2]
        # An agent could have made any other git folder, with settings that choose what git runs.
        is_usable = (
            found.own == found.common
            and found.common.is_relative_to(checkout.own / "modules")
            and found.common not in used
            and _has_commit(environ, found, base)
        )
        used.add(found.common)
        yield Submodule(prefix + name, str(found.common) if is_usable else "", base, base)
        if is_usable:
            yield from find_submodules(environ, found, base, f"{prefix}{name}/")


def _has_commit(environ: Mapping[str, str], folders: GitFolders, commit: str) -> bool:
    git = GitCommand(environ, folders.common, folders.common)
    return (folders.common / "HEAD").is_file() and bool(
        git("rev-list", "-1", "--ignore-missing", commit, "--")
    )
