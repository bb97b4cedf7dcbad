"""A conversation's own git worktree and branch."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.core.runs.run import Run, Worktree, short
from retinue.core.wording import abridged
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.layout import read_layout, write_layout
from retinue.sandbox.files.protected import repository_of
from retinue.sandbox.files.submodules import Submodule, read_submodules, write_submodules
from retinue.sandbox.files.worktree import remove_mount_points
from retinue.services.context.app import AppContext
from retinue.services.context.submodules import find_submodules
from retinue.services.context.worktree_part import WorktreePart
from retinue.services.context.worktrees import lock_worktrees
from retinue.system.git import git

_LISTED_NAMES = 10
_ALL_CORES = ("-c", "checkout.workers=0")
DISCARDED = "discarded"


class Checkout:
    """A run's worktree on this host's disk, with its submodules."""

    def __init__(self, app: AppContext, run: Run, worktree: Worktree) -> None:
        self._app = app
        self._run = run
        self._repository = self._find_repository()
        self._base = worktree.base
        self._folder = Path(os.path.realpath(app.folders.state / worktree.path))
        self._conversation = app.folders.conversation(self._folder.name)
        self._ready = self._folder.with_suffix(".ready")
        """The file that marks the checkout as complete. Until it exists, no work was done in the folder."""
        self.branch = worktree.branch
        self.kept_refs = f"refs/{worktree.branch}"
        """The refs under this one hold work that the branch no longer has."""

    @property
    def exists(self) -> bool:
        return self._ready.exists() and self._folder.is_dir()

    @property
    def is_set_up(self) -> bool:
        return bool(self._ready.read_bytes())

    def mark_set_up(self) -> None:
        self._ready.write_text("set up\n")

    def unfinished(self) -> list[str]:
        """Describe each merge or similar operation that was left unfinished."""
        return [_placed(what, tree) for tree in self._trees() if (what := tree.unfinished())]

    def prepare(self) -> None:
        """Create the worktree if it is missing. This is safe to repeat after a crash at any step."""
        if self.exists:
            for tree in (self._top, *self._checked_out().values()):
                tree.private.discard_if_overtaken()
            return
        with lock_worktrees(self._folder.parent):
            self._discard()
            for tree in (self._top, *self._submodules().values()):
                if not tree.private.has_commits():  # It would describe files that are gone.
                    tree.private.discard()
            if self._run.conversation != self._run.id and not self._top.has_branch():
                self._restore_discarded()
            self._in_repository(
                *_ALL_CORES, "worktree", "add", "--quiet", str(self._folder), *self._top.start_point()
            )
            self._add_submodules()
            self._furnish()
            self._ready.touch()

    def renew(self) -> None:
        """Make it as a new worktree of its base would be, and delete all else. Unchanged files are reused."""
        with suppress(RetinueError):
            if self.exists and not read_submodules(self._conversation):
                self._ready.unlink()
                self._top.start_over()
                self._add_submodules()
                self._furnish()
                self._ready.touch()
                return
        self.remove()
        self.prepare()

    def commit(self) -> list[str]:
        """Bring the agent's own commits to the branch, and commit what it has left uncommitted.

        Return notes on any work that is kept elsewhere. While a merge is unfinished, the branch stays put.
        """
        if not self._ready.exists():
            if self._folder.exists():  # The run was killed while the folder was being made.
                with lock_worktrees(self._folder.parent):
                    self._discard()
            return []
        trees = self._trees()
        unfinished = [_placed(what, tree) for tree in trees if (what := tree.unfinished())]
        if not unfinished:
            return self._commit(trees) + self._notes_on_the_rest(trees)
        saved = [_placed(name, tree) for tree in trees for name in tree.bring_back(is_finished=False)]
        finish = f"`retinue ask {self._run.agent} PROMPT --continue {short(self._run.id)}`"
        return [
            f"Its work is not finished, so Retinue committed nothing to {self.branch}: its worktree has "
            f"{_listed(unfinished)}. Finish it with {finish}, or by hand in {self._folder}.",
            *_notes({"Its commits so far are in {}.": saved}),
            *self._notes_on_the_rest(trees),
        ]

    def nested_repositories(self) -> list[str]:
        """Return the folders that no commit covers: the agent's own repositories, and empty submodules."""
        trees = self._trees()
        covered = {tree.prefix for tree in trees}
        names = (tree.prefix + name for tree in trees for name in tree.nested())
        return [name for name in names if f"{name}/" not in covered]

    def patch(self) -> bytes:
        """Return a patch of everything that differs from the base commit, whether committed or not."""
        if self.exists:
            # The run may be live, and its sandbox would lose a mount whose mount point is removed.
            trees = [self._top, *self._checked_out().values()]
            linked = {each.path: each.linked for each in self._checked_out()}
            parts = [tree.patch(linked) for tree in trees]
        else:
            trees = [self._top, *self._submodules().values()]
            linked = {each.path: each.linked for each in self._submodules()}
            parts = [tree.branch_patch(linked) for tree in trees]
        return os.fsencode("".join([*parts, *(tree.pointer_patch(linked) for tree in trees)]))

    def is_unchanged(self) -> bool:
        """Return whether the worktree equals the base commit, without even a file that git ignores."""
        return not self.nested_repositories() and not any(
            tree.has_changes() or tree.ignored() or tree.head() != tree.base or tree.private.has_commits()
            for tree in self._trees()
        )

    def require_merged(self, *, delete_ignored: bool = False) -> None:
        """Raise `RetinueError` if removing the worktree and its branch would lose work."""
        if reason := next(self._reasons_to_keep(delete_ignored), None):
            raise RetinueError("unmerged", reason)

    def require_discardable(self, *, delete_ignored: bool) -> None:
        """Raise `RetinueError` if `set_aside` would lose work."""
        reasons = [*self._files_outside_git(delete_ignored, "discard")] if self.exists else []
        if self._in_repository("branch", "--show-current").strip() == self.branch:
            reasons.append(f"You have {self.branch} checked out.")
        if reasons:
            raise RetinueError("unmerged", reasons[0])

    def set_aside(self) -> str | None:
        """Commit all that is in the worktree, finished or not, and replace it and its branch with a ref."""
        if self.exists:
            self._commit(self._trees())
        ref = f"{self.kept_refs}/{DISCARDED}" if self._top.has_branch() else None
        if ref:
            self._in_repository("update-ref", ref, f"refs/heads/{self.branch}")
        self.remove()
        return ref

    def free(self) -> None:
        """Delete the folder and keep the branch, unless the folder holds more than that does."""
        if self.exists and not any(self._files_outside_git(False, "")) and not self._top.has_changes():
            with lock_worktrees(self._folder.parent):
                self._discard()

    def reset_files(self) -> None:
        """Take back any change to the tracked files of the outermost repository."""
        self._top.reset_files()

    def forget_kept_work(self) -> None:
        if listed := self._top.in_repository("for-each-ref", "--format=delete %(refname)", self.kept_refs):
            self._top.in_repository("update-ref", "--stdin", given=listed)

    def lasting_branches(self) -> list[str]:
        """Return the submodules in which the branch outlasts `remove`, as the only name of its commits."""
        return [each.path for each, tree in self._submodules().items() if tree.is_only_name(tree.base)]

    def remove(self) -> None:
        """Delete the worktree and its branch."""
        with lock_worktrees(self._folder.parent):
            lasting = {f"{path}/" for path in self.lasting_branches()}
            self._discard()
            for tree in (*self._submodules().values(), self._top):
                tree.private.discard()
                if tree.prefix not in lasting and tree.has_branch():
                    tree.in_repository("branch", "--delete", "--force", self.branch)
            write_layout(self._conversation, None)

    def _restore_discarded(self) -> None:
        if self._in_repository("for-each-ref", ref := f"{self.kept_refs}/{DISCARDED}"):
            self._in_repository("branch", "--no-track", self.branch, ref)

    def _furnish(self) -> None:
        from retinue.services.context.furnishing import furnish

        parts = ["", *(tree.prefix for tree in self._checked_out().values())]
        workspace = self._app.workspace_of(self._run)
        layout = None if workspace.url else furnish(self._app, workspace, self._folder, parts)
        write_layout(self._conversation, layout)
        del self._top  # It was made with no layout.

    def _add_submodules(self) -> None:
        """Check out each submodule as a worktree of the user's repository for it, on the same branch name."""
        earlier = {each.path: each for each in read_submodules(self._conversation) if each.repository}
        found = [
            each._replace(linked=earlier.get(each.path, each).linked) for each in self._find_submodules()
        ]
        if not (found or earlier):
            return
        # The user may no longer have one checked out in which the conversation has worked.
        recorded = earlier | {
            each.path: each for each in found if each.repository or each.path not in earlier
        }
        write_submodules(self._conversation, sorted(recorded.values()))
        draft = str(self._folder / self._folder.name)  # Git names its own folder after this one.
        for submodule, tree in self._submodules().items():
            top = tree.folders.top
            if submodule in found and top.is_dir() and top.resolve() == top and not os.listdir(top):
                tree.in_repository("worktree", "add", "--quiet", draft, *tree.start_point())
                top.rmdir()
                tree.in_repository("worktree", "move", draft, str(top))

    def _commit(self, trees: list[WorktreePart]) -> list[str]:
        """Commit each submodule, and then the repository around it."""
        message = f"{self._run.title}\n\nBy {self._run.agent}, in run {self._run.id}."
        submodules = read_submodules(self._conversation)
        linked = {f"{each.path}/": each.linked for each in submodules}
        moved: dict[str, str] = {}
        saved, marked = [], []
        for tree in reversed(trees):
            marked += [tree.prefix + name for name in tree.with_markers("HEAD")]
            try:
                saved += [_placed(name, tree) for name in tree.bring_back(is_finished=True)]
            finally:
                tree.commit(message, moved)
            # One that has stayed put must not undo a merge that names another commit for it.
            if tree.prefix and (head := tree.head()) != linked[tree.prefix]:
                moved[tree.prefix[:-1]] = head
        if moved:
            now = (each._replace(linked=moved.get(each.path, each.linked)) for each in submodules)
            write_submodules(self._conversation, now)
        return _notes(
            {
                "What it left on other branches, or stashed, is in {}.": saved,
                "These files were committed with what look like conflict markers: {}.": marked,
                f"These submodules have its work on a {self.branch} of their own: {{}}. "
                "After merging, run `git submodule update --recursive`.": sorted(moved),
            }
        )

    def _notes_on_the_rest(self, trees: list[WorktreePart]) -> list[str]:
        links = sorted(tree.prefix + name for tree in trees for name in tree.links.removed)
        users = sorted(tree.prefix + name for tree in trees for name in tree.links.removed_untracked)
        empty = [each.path for each in read_submodules(self._conversation) if not each.repository]
        return _notes(
            {
                "These links lead out of its worktree or would replace a folder of yours, "
                "so they are in no commit: {}.": links,
                "These came from your checkout, so they were taken out of its commits: {}.": users,
                "These repositories stay in its worktree, and not on its branch: {}.": (
                    self.nested_repositories()
                ),
                "These submodules were empty in its worktree: {}. For later runs to have them, run "
                "`git submodule absorbgitdirs` and `git submodule update --recursive`.": empty,
            }
        )

    def _reasons_to_keep(self, delete_ignored: bool) -> Iterator[str]:
        if self._top.has_branch():
            if self._is_ahead(self.branch, self._base):
                yield f"{self.branch} is not merged. Merge or delete it."
            if not self._is_ahead(self.branch) and self._top.is_only_name():
                yield f"{self.branch} is the only name of commits that you have checked out. Make a branch."
            if self._in_repository("branch", "--show-current").strip() == self.branch:
                yield f"You have {self.branch} checked out."
        for tree in (self._top, *self._submodules().values()):
            if tree.private.has_commits():
                yield f"Some commits are only in {tree.private.folder}. Continue the run, or delete that."
        if not self.exists:
            return
        for tree in self._trees():
            folder = tree.folders.top
            if tree.has_changes():
                yield f"{folder} has changes that are not committed."
            if tree.has_nameless_commits() or (tree is self._top and self._is_ahead(tree.head(), self._base)):
                yield f"{folder} has left its branch for an unmerged commit."
        yield from self._files_outside_git(delete_ignored, "runs prune")

    def _files_outside_git(self, delete_ignored: bool, command: str) -> Iterator[str]:
        for name in self.nested_repositories():
            yield f"{self._folder / name} is a repository that no commit covers. Move or delete it."
        for tree in self._trees() if not delete_ignored else ():
            if names := tree.ignored_results():
                advice = f"Move them, or use `retinue {command} --delete-ignored`."
                yield f"{tree.folders.top} has files that git ignores ({_listed(names)}). {advice}"

    def _discard(self) -> None:
        self._ready.unlink(missing_ok=True)
        _remove_folder(self._folder)
        for tree in (*self._submodules().values(), self._top):
            tree.unregister()

    def _trees(self) -> list[WorktreePart]:
        """Return the working trees, each before those inside it, without what sandboxes have left there."""
        remove_mount_points(self._conversation, self._folder)
        return [self._top, *self._checked_out().values()]

    def _checked_out(self) -> dict[Submodule, WorktreePart]:
        return {each: tree for each, tree in self._submodules().items() if each.is_in(self._folder)}

    def _submodules(self) -> dict[Submodule, WorktreePart]:
        return {
            each: self._tree(
                each.folders(self._folder),
                each.private_folder(self._conversation),
                each.base,
                f"{each.path}/",
            )
            for each in read_submodules(self._conversation)
            if each.repository
        }

    @cached_property
    def _top(self) -> WorktreePart:
        common = Path(self._git_folder())
        folders = GitFolders(self._folder, common / "worktrees" / self._folder.name, common)
        return self._tree(folders, self._conversation, self._base, "")

    def _tree(self, folders: GitFolders, private: Path, base: str, prefix: str) -> WorktreePart:
        environ, checkout = self._app.environ, self._users_checkout()
        return WorktreePart(
            environ,
            folders,
            private,
            branch=self.branch,
            base=base,
            prefix=prefix,
            checkout=checkout,
            layout=read_layout(self._conversation),
        )

    def _find_repository(self) -> Path:
        return self._app.workspace_of(self._run).root

    def _users_checkout(self) -> Path:
        return repository_of(self._repository) or self._repository

    def _find_submodules(self) -> Iterator[Submodule]:
        return find_submodules(self._app.environ, GitFolders.at(self._users_checkout()), self._base)

    def _git_folder(self) -> str:
        return self._in_repository("rev-parse", "--path-format=absolute", "--git-common-dir")[:-1]

    def _is_ahead(self, commit: str, *others: str) -> bool:
        """Return whether a commit's history has any that neither the user's HEAD nor `others` have."""
        return bool(self._in_repository("rev-list", "-1", commit, "--not", "HEAD", *others, "--"))

    def _in_repository(self, *arguments: str) -> str:
        return git(self._app.environ, self._repository, *arguments)


def _placed(what: str, tree: WorktreePart) -> str:
    return f"{what} (in the submodule {tree.prefix[:-1]})" if tree.prefix else what


def _notes(notes: dict[str, list[str]]) -> list[str]:
    """Fill each note with its names, and drop those that have none."""
    return [note.format(_listed(names)) for note, names in notes.items() if names]


def _listed(names: list[str]) -> str:
    return os.fsencode(", ".join(abridged(names, _LISTED_NAMES))).decode(errors="replace")


def _remove_folder(folder: Path) -> None:
    """Delete a folder, even if a command has made parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in (".", *names)):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
