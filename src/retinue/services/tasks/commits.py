"""Making and comparing a task's commits. Nothing here touches a branch or a working tree."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from retinue.services.context.git import Git, null_terminated
from retinue.services.tasks.report import DiffSize
from retinue.system.git import run_git
from retinue.system.scratch import scratch_folder

_IDENTITY = ("-c", "user.name=Retinue", "-c", "user.email=retinue@localhost")
_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv")


class Merge(Struct, frozen=True):
    tree: str
    """The merged files, with markers in those that conflict."""
    conflicts: tuple[str, ...] = ()
    """Git's message about each conflict."""
    paths: tuple[str, ...] = ()
    """The files that conflict."""


class TreeEntry(NamedTuple):
    path: str
    mode: str
    blob: str


class FileDifference(NamedTuple):
    """A file's two versions. A renamed one has two paths."""

    before: TreeEntry | None
    after: TreeEntry | None


class Commits:
    def __init__(self, repository: Path, environ: Mapping[str, str]) -> None:
        """`repository` is the top of a checkout, or a bare clone."""
        self.git = Git(repository, environ)
        self._environ = environ

    def resolve(self, name: str) -> str | None:
        if "\0" in name:
            return None
        return self.git.query("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def tip_of(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def trees_of(self, *commits: str) -> list[str]:
        return self.git.line("rev-parse", *(f"{commit}^{{tree}}" for commit in commits)).split()

    def contains(self, later: str, commit: str) -> bool:
        return commit == later or self.git.query("merge-base", "--is-ancestor", commit, later) is not None

    def message_of(self, commit: str) -> str:
        return self.git.line("cat-file", "commit", commit).partition("\n\n")[2]

    def with_line(self, line: str, revisions: str) -> str | None:
        """Return the newest of some commits whose message has this line."""
        return self.git.query("rev-list", "-1", "--fixed-strings", f"--grep={line}", revisions, "--") or None

    def lines_with(self, start: str, revision: str) -> dict[str, str]:
        """Return the lines that begin so in the messages of a branch, each with its commit."""
        listing = (
            "rev-list",
            "--reverse",
            "--fixed-strings",
            f"--grep={start}",
            "--format=%B%x00",
            revision,
            "--",
        )
        messages = [each.strip().split("\n") for each in (self.git.query(*listing) or "").split("\0")]
        return {line: lines[0].split()[-1] for lines in messages for line in lines if line.startswith(start)}

    def blobs(self, tree: str) -> dict[str, str]:
        """Return the blob of each file."""
        entries = (entry.partition("\t") for entry in self.git.fields("ls-tree", "-r", tree))
        return {path: about.split()[2] for about, _, path in entries}

    def create(self, tree: str, message: str, *parents: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        arguments = (*self._identity, "commit-tree", "--no-gpg-sign", *options, tree)
        return self.git.line(*arguments, given=os.fsencode(message.rstrip("\n") + "\n"))

    def merge(self, ours: str, theirs: str, labels: tuple[str, str] = ("ours", "theirs")) -> Merge:
        """Merge two commits. In what git says of a conflict, the labels stand for their ids."""
        arguments = ["merge-tree", "--write-tree", "--name-only", "--messages", "-z", ours, theirs]
        output = os.fsdecode(run_git(self._environ, self.git.folder, arguments, {}, statuses=(0, 1)))
        tree, *fields = output.split("\0")
        paths = fields[: fields.index("")]
        messages = [
            field.strip() for field in fields if field.startswith("CONFLICT") and field.endswith("\n")
        ]
        for commit, label in zip((ours, theirs), labels, strict=True):  # After `~`, an id is part of a name.
            messages = [re.sub(f"(?<!~){commit}", label.replace("\\", ""), message) for message in messages]
        return Merge(tree, tuple(messages or paths), tuple(paths)) if paths or messages else Merge(tree)

    def rebase(self, commit: str, base: str, onto: str, target: str) -> Merge:
        """Apply only what a commit changes from its base to another commit."""
        if not self.contains(onto, base):  # Git would choose an older common ancestor.
            onto = self.create(*self.trees_of(onto), target, base)
        return self.merge(onto, commit, (target, "your change"))

    def with_files(self, commit: str, entries: Iterable[TreeEntry], message: str) -> str:
        """Return a child of a commit in which these files are replaced. The mode `0` removes one."""
        listed = null_terminated(f"{each.mode} {each.blob}\t{each.path}" for each in entries)
        return self._edited(commit, message, ("update-index", "--replace", "-z", "--index-info"), listed)

    def with_patch(self, commit: str, patch: bytes, message: str) -> str:
        return self._edited(commit, message, ("apply", "--cached", "--whitespace=nowarn"), patch)

    def line_counts(self, base: str, commit: str) -> dict[str, tuple[int, int]]:
        """Return how many lines are added to and removed from each changed file. A binary one has none."""
        rows = (
            line.split("\t", 2)
            for line in self.git.line(*_DIFF, "--numstat", base, commit).split("\n")
            if line
        )
        return {
            path: (int(added.strip("-") or 0), int(removed.strip("-") or 0)) for added, removed, path in rows
        }

    def size(self, base: str, commit: str) -> DiffSize:
        counts = self.line_counts(base, commit).values()
        return DiffSize(len(counts), sum(added for added, _ in counts), sum(removed for _, removed in counts))

    def patch(self, base: str, commit: str) -> str:
        return self.git(*_DIFF, "--patch", base, commit).decode(errors="replace")

    def differences(self, base: str, commit: str) -> list[FileDifference]:
        fields, found = iter(self.git.fields(*_DIFF, "--raw", base, commit)), []
        for header in fields:
            old_mode, new_mode, old, new, status = header[1:].split()
            path = next(fields)
            before = TreeEntry(path, old_mode, old) if status != "A" else None
            after = TreeEntry(next(fields) if status[0] == "R" else path, new_mode, new)
            found.append(FileDifference(before, after if status != "D" else None))
        return found

    def contents(self, blobs: Iterable[str], most_bytes: int) -> dict[str, bytes]:
        """Return the content of those blobs that are small enough."""
        listed = self.git.line("cat-file", "--batch-check", given="\n".join(blobs).encode())
        rows = (line.split() for line in listed.split("\n"))
        wanted = "\n".join(row[0] for row in rows if row[1:2] == ["blob"] and int(row[2]) <= most_bytes)
        output, found = BytesIO(self.git("cat-file", "--batch", given=wanted.encode())), {}
        while header := output.readline().split():
            found[header[0].decode()] = output.read(int(header[2]) + 1)[:-1]
        return found

    def _edited(self, commit: str, message: str, command: tuple[str, ...], given: bytes) -> str:
        with scratch_folder() as folder:
            index = str(folder / "index")
            self.git("read-tree", commit, index=index)
            self.git(*command, given=given, index=index)
            return self.create(self.git.line("write-tree", index=index), message, commit)

    @cached_property
    def _identity(self) -> tuple[str, ...]:
        return () if self.git.query("var", "GIT_COMMITTER_IDENT") else _IDENTITY
