"""Keeping the symlinks that lead out of a worktree from its commits.

Git deletes an ignored folder without asking when it checks out a link in its place, so such a link must be
in no commit that the user may merge, rebase or bisect. Nor must what the worktree was given from the
user's checkout.
"""

import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.sandbox.helper.protocol import above
from retinue.system.scratch import scratch_folder

if TYPE_CHECKING:
    from retinue.services.context.worktree_part import GitCommand

USERS_REFS = ("--exclude=retinue/*", "--branches", "--tags", "--remotes")
"""The arguments of `git rev-list` that name every ref but the branches of runs."""
_LINK_MODE = "120000"
_MOST_LINKS = 40
_REWRITTEN_HEADERS = re.compile(r"^(tree|parent|gpgsig|gpgsig-sha256|mergetag) .*\n( .*\n)*", re.M)


class OutwardLinks:
    """The outward links of one repository in a worktree. Those in the user's own commits are left alone."""

    def __init__(
        self, git: "GitCommand", base: str, prefix: str, checkout: Path, untracked: Iterable[str]
    ) -> None:
        """`prefix` is the repository's path in the worktree, and `checkout` the user's own working tree.

        `untracked` names the files and folders that came from there.
        """
        self._untracked = frozenset(untracked)
        self._git = git
        self._base = base
        self._prefix = prefix
        self._checkout = checkout
        self._target_of = cache(lambda blob: git("cat-file", "blob", blob))
        self.removed: set[str] = set()
        """The links that were taken out of commits."""
        self.removed_untracked: set[str] = set()
        """The user's files and folders that were."""

    def untracked_at(self, name: str) -> str | None:
        """Return the file or folder from the user's checkout that a path is, or is in."""
        return next((each for each in (*above(name), name) if each in self._untracked), None)

    def among(self, top: Path, names: Iterable[str]) -> list[str]:
        """Return the outward links among some files of the working tree at `top`."""

        def read_link(name: str) -> str | None:
            return os.readlink(top / name) if os.path.islink(top / name) else None

        return [name for name in names if read_link(name) and self._is_outward(name, read_link)]

    def without(self, tip: str) -> str:
        """Return `tip` with the links taken out of its history. The same input gives the same commit."""
        new = (tip, "--not", self._base, *USERS_REFS, "--")
        commits = self._git("rev-list", *new)
        listing = ("diff-tree", "--stdin", "--root", "-m", "-r", "-z", "--no-commit-id")
        changes = self._git(*listing, given=commits).split("\0") if commits else []
        untracked = sorted(set(filter(None, map(self.untracked_at, changes[1::2]))))
        if not (untracked or any(re.match(rf":\d+ {_LINK_MODE} ", change) for change in changes[::2])):
            return tip
        listed = self._git("rev-list", "--reverse", "--topo-order", "--parents", *new).splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, listed)}
        known = {self._base}.union(*parents.values()) - parents.keys()
        theirs = {link for commit in known for link in self._links_in(commit).items()}
        tracked = {name for commit in known for name in self._among(commit, untracked)}
        rewritten: dict[str, str] = {}
        for commit, old in parents.items():
            links = self._links_in(commit)
            outward = self._outward_in(links, [name for name, _ in links.items() - theirs])
            now = [rewritten.get(parent, parent) for parent in old]
            added = self._among(commit, untracked) - tracked
            self.removed.update(set(outward) - added)
            self.removed_untracked.update(added)
            if outward or added or now != old:
                rewritten[commit] = self._rewrite(commit, now, [*outward, *added])
        return rewritten.get(tip, tip)

    def _among(self, commit: str, names: list[str]) -> set[str]:
        """Return those of the files and folders that a commit has."""
        listing = ("--literal-pathspecs", "ls-tree", "-z", "--name-only", commit, "--", *names)
        return set(self._git(*listing).split("\0")[:-1]) if names else set()

    def _links_in(self, commit: str) -> dict[str, str]:
        """Return the blob of each link in a commit."""
        entries = (entry.partition("\t") for entry in self._git("ls-tree", "-r", "-z", commit).split("\0"))
        return {name: words.split()[2] for words, _, name in entries if words.startswith(_LINK_MODE)}

    def _outward_in(self, links: dict[str, str], names: list[str]) -> list[str]:
        def read_link(name: str) -> str | None:
            return self._target_of(links[name]) if name in links else None

        return [name for name in names if self._is_outward(name, read_link)]

    def _is_outward(self, name: str, read_link: Callable[[str], str | None]) -> bool:
        """Return whether a link leaves the worktree, or would replace an untracked folder of the user's."""
        place, steps, links = self._prefix.split("/")[:-1], name.split("/")[::-1], 0
        while steps:
            step = steps.pop()
            if step.casefold() == ".git" or (step == ".." and not place):
                return True
            if step == "..":
                place.pop()
            elif step not in ("", "."):
                path = "/".join([*place, step])
                target = read_link(path.removeprefix(self._prefix)) if path.startswith(self._prefix) else None
                if target is None:
                    place.append(step)
                elif target.startswith("/") or (links := links + 1) > _MOST_LINKS:
                    return True
                else:
                    steps += target.split("/")[::-1]
        theirs = self._checkout / self._prefix / name
        is_folder = os.path.isdir(theirs) and not os.path.islink(theirs)
        return is_folder and not self._git("--literal-pathspecs", "ls-tree", self._base, "--", name)

    def _rewrite(self, commit: str, parents: list[str], links: list[str]) -> str:
        """Return a copy of a commit that has, in place of each link, what its first parent has there."""
        with scratch_folder() as scratch:
            index = scratch / "index"
            self._git("read-tree", commit, index=index)
            if links:
                source = parents[0] if parents else self._base
                reset = ("--literal-pathspecs", "reset", "--quiet", source, "--pathspec-file-nul")
                self._git(*reset, "--pathspec-from-file=-", given="\0".join(links), index=index)
            tree = self._git("write-tree", index=index)
        headers, _, message = self._git("cat-file", "commit", commit).partition("\n\n")
        start = f"tree {tree}" + "".join(f"parent {parent}\n" for parent in parents)
        content = start + _REWRITTEN_HEADERS.sub("", f"{headers}\n") + f"\n{message}"
        return self._git("hash-object", "-t", "commit", "-w", "--stdin", given=content).strip()
