"""Taking back what a run changed in files: all of it, all after one step, or the last undo."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from msgspec import Struct

from retinue.core.errors import ConflictError, RetinueError, UsageError
from retinue.core.limits import LISTED_CHANGES
from retinue.core.permissions.effects import UNDO
from retinue.core.runs.events import CallStarted, FilesReverted, StepStarted
from retinue.core.runs.run import CONTEST, PLAN, TASK, Run, short
from retinue.core.wording import abridged
from retinue.ledger.claims import Claim
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.checkout import Checkout
from retinue.services.context.journal import LAND_STEP, MOVE_STEP
from retinue.services.context.sandboxes import scope_of
from retinue.services.history.restoring import restore
from retinue.services.history.reversal import Reversal
from retinue.services.history.steps import ChangeStep, Contents, steps_of
from retinue.services.snapshots import limits
from retinue.services.snapshots.changes import PathChange, PathVersion, SnapshotWriter
from retinue.services.snapshots.tree import TrackedTree


class Undone(Struct, frozen=True, omit_defaults=True):
    """What an undo or a rewind did. Paths are relative to the workspace."""

    reverted: tuple[str, ...]
    kept: tuple[str, ...]
    """The paths that were not restored."""
    reasons: dict[str, str] = {}
    """Why each of those was not."""


def undo(app: AppContext, run: Run, *, keep_changed: bool = False) -> Undone:
    """Take back all that a run and its children changed. Doing so twice is harmless.

    Later edits are kept, by merging or, with `keep_changed`, by leaving those files alone.
    """
    news = "The user has undone the changes that you made to files for an earlier request."
    is_alone = len(app.reader.runs_of_conversation(run.conversation)) <= 1

    def select(steps: list[ChangeStep]) -> list[ChangeStep]:
        # A rewind may have taken back the conversation's other runs too, which must not return.
        return [step for step in steps if is_alone or not (step.is_undo and step.is_certain)]

    return _take_back(app, run, [run], select, news, merges=not keep_changed)


def rewind(app: AppContext, run: Run, step: int) -> Undone:
    """Put the files as they were at one of a run's events, taking back its conversation's later runs too."""
    history = list(app.reader.events(run.id))
    if not 0 <= step <= len(history):
        message = f"Run {short(run.id)} has no step {step}."
        raise UsageError(
            "bad_usage", message, f"`retinue show {short(run.id)}` numbers them, up to {len(history)}."
        )
    conversation = app.reader.runs_of_conversation(run.conversation)
    moment = history[step - 1].at if step else run.created

    def select(steps: list[ChangeStep]) -> list[ChangeStep]:
        return [each for each in steps if (step < each.seq if each.run == run.id else moment < each.at)]

    following = (each.fact for each in history[max(step - 1, 0) :] if isinstance(each.fact, CallStarted))
    call = next((fact.effect.summary for fact in following if not fact.effect.harmless), None)
    when = f"before your call `{call}`" if call else "at the end of an earlier request"
    return _take_back(app, run, conversation, select, f"The user has put the files back as they were {when}.")


def redo(app: AppContext, run: Run) -> Undone:
    """Take back a run's last undo or rewind."""

    def select(steps: list[ChangeStep]) -> list[ChangeStep]:
        undos = [step for step in steps if step.is_undo and step.run == run.id]
        if not undos:
            raise ConflictError("wrong_state", f"Run {short(run.id)} has not been undone.")
        # One that was cut off goes together with the one that finished it.
        first = max((index + 1 for index, step in enumerate(undos[:-1]) if step.is_certain), default=0)
        return undos[first:]

    return _take_back(app, run, [run], select, "The user has taken back their last undo of your changes.")


def _take_back(
    app: AppContext,
    run: Run,
    runs: Sequence[Run],
    select: Callable[[list[ChangeStep]], list[ChangeStep]],
    news: str,
    *,
    merges: bool = True,
) -> Undone:
    """Reverse the selected steps of `runs`, and record that in `run` with the `news` for its agent."""
    require_outside_run(app, "undo a run")
    app.require_here(run)
    _require_own_files(app, run)
    root = app.folder_of(run)
    try:
        with _claimed(app, run, runs) as claim, _turn(app, run):
            steps = select(steps_of(app, runs))
            if steps and not root.is_dir():
                advice = f"Its work is on {run.worktree.branch}, if that is left." if run.worktree else None
                raise ConflictError("wrong_state", f"The folder {root} is gone.", advice)
            reversal = Reversal(app, root, Contents(app, run), merges=merges)
            reversal.plan(steps, runs[0].created)
            reverted = _names(list(reversal.changes.values()))
            if reversal.changes or any(step.is_undo and not step.is_certain for step in steps[-1:]):
                _record_plan(app, claim, reversal, steps)
                restore(root, reversal)
                listed = ", ".join(abridged(reverted, LISTED_CHANGES))
                note = f"{news} Read a file again before you rely on it. These have changed: {listed}."
                app.ledger.record(claim, FilesReverted(reverted, note))
            if steps:
                _update_branch(app, run)
    except OSError as error:
        message = f"Cannot revert {error.filename or 'a file'}: {error.strerror}."
        raise RetinueError("undo_failed", message, "Fix that, and run this again.") from error
    return Undone(reverted, tuple(sorted(reversal.kept)), reversal.kept)


def _require_own_files(app: AppContext, run: Run) -> None:
    """Refuse a run whose work is not simply the changes in one folder."""
    hint = f"`retinue discard {short(run.id)}` removes branches, and `git revert` takes back what has landed."
    if run.kind in (PLAN, CONTEST):
        raise ConflictError(
            "wrong_state", f"Run {short(run.id)} changed no files itself: its tasks did.", hint
        )
    owner = app.reader.stored_run(run.parent) if run.parent and run.kind != TASK else run
    history = app.reader.conversation(owner.conversation) if owner.kind == TASK else ()
    steps = (event.fact.step for event in history if isinstance(event.fact, StepStarted))
    if any(step.startswith((MOVE_STEP, LAND_STEP)) for step in steps):
        raise ConflictError("wrong_state", f"The work of {short(run.id)} has been rebased or landed.", hint)


def _claimed(app: AppContext, run: Run, runs: Sequence[Run]) -> Claim:
    unended = next((each for each in runs if not each.state.ended), None)
    if unended or not (claim := app.ledger.claims.take(run.id)):
        name = short((unended or run).id)
        raise ConflictError(
            "run_not_ended", f"Run {name} has not ended.", f"Run `retinue cancel {name}` first."
        )
    return claim


@contextmanager
def _turn(app: AppContext, run: Run) -> Iterator[None]:
    tree = TrackedTree(app, scope_of(app, run))
    if not tree.lock(limits.UNDO_WAIT_SECONDS):
        raise ConflictError("busy", "Another run is changing this folder.", "Wait for it, or cancel it.")
    try:
        with closing(tree.baseline):
            yield
    finally:
        tree.baseline.unlock()


def _record_plan(app: AppContext, claim: Claim, reversal: Reversal, steps: Sequence[ChangeStep]) -> None:
    """Store what is about to be replaced, so that this can be finished after a crash, or taken back."""
    writer = SnapshotWriter(app, claim.run)
    recorded = (change for step in steps for change in step.changes)
    secret = {change.path for change in recorded if any(each.is_sealed for each in change.versions)}

    def stored(path: bytes, version: PathVersion | None) -> PathVersion | None:
        if not version or version.is_folder:
            return version
        return writer.version(path, version.mode, reversal.content(path, version), is_secret=path in secret)

    changes = [
        PathChange(path, stored(path, change.before), stored(path, change.after))
        for path, change in sorted(reversal.changes.items())
    ]
    app.ledger.record(claim, writer.finish(UNDO, changes))


def _update_branch(app: AppContext, run: Run) -> None:
    """Commit the result in a run's own worktree, unless an agent may still be at work there."""
    conversation = app.reader.runs_of_conversation(app.reader.stored_run(run.root).conversation)
    if run.worktree and not run.is_remote and all(each.state.ended for each in conversation):
        try:
            Checkout(app, run, run.worktree).commit()
        except RetinueError as error:
            message = f"The files are restored, but {run.worktree.branch} is not. {error.message}"
            raise RetinueError("undo_failed", message, "Fix that, and run this again.") from error


def _names(changes: Sequence[PathChange]) -> tuple[str, ...]:
    """Return the changed paths as they are shown, without the folders around any other."""
    around = {change.path.rpartition(b"/")[0] for change in changes}
    shown = (change for change in changes if not (change.name.endswith("/") and change.path in around))
    return tuple(sorted(change.name for change in shown))
