"""A task's worktree, whose branch holds all its work as one commit on its base."""

from msgspec import Struct

from retinue.core.runs.run import Run
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.protected import repository_of
from retinue.services.context.app import AppContext
from retinue.services.context.sandboxes import scope_of
from retinue.services.context.worktree_part import GitCommand
from retinue.services.runs.registry import executed_kind_of
from retinue.services.tasks.commits import Commits
from retinue.services.tasks.report import DiffSize


class Work(Struct, frozen=True):
    """What a task's worktree holds."""

    commit: str | None = None
    """The commit, or None if nothing differs from the base or the work is unfinished."""
    size: DiffSize = DiffSize()
    unfinished: tuple[str, ...] = ()
    """The merges and similar operations that were left unfinished."""
    notes: tuple[str, ...] = ()


def commits_of(app: AppContext, run: Run | None = None) -> Commits:
    """Return the commits of the repository that a run works in, or of the workspace's."""
    if run and run.url and not app.reader.is_elsewhere(run):
        return Commits(app.clone_of(run.url), app.environ)
    root = app.workspace_of(run).root if run else app.workspace.root
    return Commits(repository_of(root) or root, app.environ)


class TaskBranch:
    def __init__(self, app: AppContext, run: Run) -> None:
        checkout = executed_kind_of(app, run).checkout(app, run)
        folders = GitFolders.find(scope_of(app, run))
        assert checkout and folders
        self.commits = commits_of(app, run)
        self._checkout = checkout
        self._git = GitCommand(app.environ, folders.top, folders.own)

    def take_work(self, base: str, message: str, earlier: str | None) -> Work:
        """Commit the worktree as one commit on `base`. The `earlier` one serves if the files are the same."""
        notes = tuple(self._checkout.commit())
        if notes and (unfinished := self._checkout.unfinished()):
            return Work(unfinished=tuple(unfinished))
        head = self._git("rev-parse", "HEAD").strip()
        tree, base_tree, earlier_tree = self.commits.trees_of(head, base, earlier or base)
        if tree == base_tree:
            return Work(notes=notes)
        commit = earlier if earlier and tree == earlier_tree else self.commits.create(tree, message, base)
        self._git("update-ref", "-m", "One commit for the task", "HEAD", commit, head)
        return Work(commit, self.commits.size(base, commit), notes=notes)

    def move(self, commit: str, expected: str, files: str | None = None) -> None:
        """Put the branch at a commit, with the files of another tree in the worktree if one is given.

        What the branch had is kept under a ref, unless it is `expected` and so lives on in that commit.
        """
        if self._git(
            "status", "--porcelain", "--ignore-submodules=dirty"
        ):  # Someone has edited it meanwhile.
            self._checkout.commit()
        head = self._git("rev-parse", "HEAD").strip()
        if files or head not in (expected, commit):
            self._git("update-ref", f"{self._checkout.kept_refs}/{head[:12]}", head)
        self._git("read-tree", "--reset", "-u", files or commit)
        self._git("reset", "--quiet", "--mixed", commit, "--")
