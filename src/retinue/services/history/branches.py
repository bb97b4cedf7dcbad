"""What people have done with tasks' branches since. Only git knows, and it is asked about all at once."""

import os
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.services.context.git import Git

Fate: TypeAlias = Literal["open", "merged", "discarded", "gone"]
_TRAILER = "Retinue-Run: "


class TaskWork(Struct, frozen=True, gc=False):
    """The part of a task's report that says where its work is."""

    branch: str
    commit: str | None
    target: str | None


def existing(git: Git, branches: Collection[str], commits: Collection[str] = ()) -> set[str]:
    """Return those of some branches and commits that the repository has."""
    names = [*(f"refs/heads/{branch}" for branch in branches), *commits]
    listed = git.line("cat-file", "--batch-check", given=_lines(names)).split("\n") if names else []
    found = zip([*branches, *commits], listed, strict=True)
    return {name for name, line in found if not line.endswith(" missing")}


def fates(git: Git, works: Mapping[str, TaskWork], oldest: datetime) -> dict[str, Fate]:
    """Return what has become of each piece of work, none of which began before `oldest`."""
    targets = {each.target for each in works.values() if each.target}
    commits = {each.commit for each in works.values() if each.commit}
    known = existing(git, {*targets, *(each.branch for each in works.values())}, commits)
    discarded = set(git.line("for-each-ref", "--format=%(refname)", "refs/retinue/*/discarded").split("\n"))
    merged = {each: _merged(git, commits & known, f"refs/heads/{each}", oldest) for each in targets & known}

    def fate_of(work: TaskWork) -> Fate:
        if work.commit in merged.get(work.target or "", ()):
            return "merged"
        if work.branch in known:
            return "open"
        return "discarded" if f"refs/{work.branch}/discarded" in discarded else "gone"

    return {key: fate_of(work) for key, work in works.items()}


def _merged(git: Git, commits: set[str], target: str, oldest: datetime) -> set[str]:
    """Return the commits that a branch has, or has a copy of, which names the same run."""
    if not commits:
        return set()
    outside = _trailers(git, [*commits, f"^{target}"])
    recent = _trailers(git, [target], f"--max-age={oldest.timestamp():.0f}")
    copied = {line for lines in recent.values() for line in lines}
    # The last such line names the very run that made the commit.
    return {each for each in commits if each not in outside or copied.intersection(outside[each][-1:])}


def _trailers(git: Git, revisions: Iterable[str], *options: str) -> dict[str, list[str]]:
    """Return the lines by which each of some commits names its runs."""
    listing = git.line("rev-list", "--format=%B%x00", *options, "--stdin", given=_lines(revisions))
    messages = (each.strip().split("\n") for each in listing.split("\0")[:-1])
    return {lines[0].split()[-1]: [each for each in lines if each.startswith(_TRAILER)] for lines in messages}


def _lines(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\n" for name in names))
