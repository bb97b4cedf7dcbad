"""Reverting what a run wrote with `write`, `edit` and `generate`, or with a provider's file tools."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.errors import ConflictError, RetinueError
from retinue.core.permissions.effects import Capability, Effect, FileChange
from retinue.core.ports.tools import GENERATE
from retinue.core.runs.events import CallFinished, CallStarted, Event, FileChanged, FilesReverted
from retinue.core.runs.run import Run, short
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.system.files import current_digest, write_atomically


class Undone(Struct, frozen=True):
    """What `undo` did. Paths are relative to the workspace."""

    reverted: tuple[str, ...]
    kept: tuple[str, ...]
    """The files that were not reverted, because something else has changed them too."""


class _Revision(Struct):
    """All of a run's changes to one file."""

    before: str | None
    backup: str | None
    outcomes: set[str]
    """The digests that the run may have left.

    A generation is recorded before it writes, and may not finish.
    """
    output: str | None
    """The folder that the file was generated into, if any.

    Its files are reverted together, or they would no longer match the generation's record.
    """
    unbroken: bool = True
    """Whether nothing else changed the file between two of the run's changes."""


def undo(app: AppContext, run: Run, *, keep_changed: bool = False) -> Undone:
    """Revert all of a run's files or none, unless `keep_changed` skips those that changed since.

    Undoing a run twice is harmless.
    """
    require_outside_run(app, "undo a run")
    app.require_here(run)
    name = short(run.id)
    claim = app.ledger.claims.take(run.id) if run.state.ended else None
    if claim is None:
        raise ConflictError(
            "run_not_ended", f"Run {name} has not ended.", f"Run `retinue cancel {name}` first."
        )
    root = app.folder_of(run)
    with claim:
        revisions = _revisions(app.ledger.events(run.id))
        intact, kept = [], []
        try:
            for path, revision in revisions.items():
                found = current_digest(root / path)
                if found == revision.before:
                    continue
                if (
                    (found or "") in revision.outcomes
                    and revision.unbroken
                    and os.path.realpath(root / path) == str(root / path)
                ):
                    intact.append(path)
                else:
                    kept.append(path)
            if kept and not keep_changed:
                message = f"Nothing was reverted, because other changes would be lost in: {', '.join(kept)}."
                raise ConflictError("files_changed", message, "`--keep-changed` reverts the other files.")
            kept_outputs = {revisions[path].output for path in kept} - {None}
            kept += [path for path in intact if revisions[path].output in kept_outputs]
            originals = {
                path: _original(app, path, revisions[path])
                for path in intact
                if revisions[path].output not in kept_outputs
            }
            for path, content in originals.items():
                if content is None:
                    (root / path).unlink()
                else:
                    write_atomically(root / path, content)
            _clean_outputs(root, {path: revisions[path].output for path in originals})
        except OSError as error:
            message = f"Cannot revert {error.filename or 'a file'}: {error.strerror}."
            raise RetinueError("undo_failed", message, "Fix that, and undo again.") from error
        if originals:
            app.ledger.record(claim, FilesReverted(tuple(originals)))
    return Undone(tuple(originals), tuple(kept))


def _revisions(events: Iterable[Event]) -> dict[str, _Revision]:
    revisions: dict[str, _Revision] = {}
    for change, backup, output in file_changes(events):
        outcomes = {change.after, change.before or ""} if output else {change.after}
        if revision := revisions.get(change.path):
            revision.unbroken &= (change.before or "") in revision.outcomes
            revision.outcomes, revision.output = outcomes, output or revision.output
        else:
            revisions[change.path] = _Revision(change.before, backup, outcomes, output)
    return revisions


def file_changes(events: Iterable[Event]) -> Iterator[tuple[FileChange, str | None, str | None]]:
    """Yield each change to a file, with its backup artifact and the folder that it was generated into."""
    intents: dict[str, CallStarted] = {}
    for event in events:
        match event.fact:
            case FileChanged(change, backup):
                yield change, backup, _output_of(change.path, (each.effect for each in intents.values()))
            case CallStarted(call) as intent:
                intents[call] = intent
            case CallFinished(result) if result.call in intents:
                intent = intents.pop(result.call)
                # What `setup` changes lies outside the workspace, and `--remove` undoes it.
                if not result.error and intent.effect.change and not os.path.isabs(intent.effect.change.path):
                    yield intent.effect.change, intent.backup, None


def _output_of(path: str, under_way: Iterable[Effect]) -> str | None:
    parts = [part for effect in under_way if effect.tool == GENERATE for part in effect.parts]
    outputs = [part.path for part in parts if part.path and Capability.WRITE in part.capabilities]
    return max((each for each in outputs if Path(path).is_relative_to(each)), key=len, default=None)


def _clean_outputs(root: Path, reverted: dict[str, str | None]) -> None:
    """Remove the manifests, maps and empty folders that reverted generations leave behind.

    The first two describe code that is gone, and Python would import an empty folder.
    """
    for output in filter(None, set(reverted.values())):
        own = root / output / ".retinue"
        if own.resolve() == own:
            shutil.rmtree(own / "maps", ignore_errors=True)
            (own / "manifest.json").unlink(missing_ok=True)
            if [each.name for each in own.glob("*")] == [".gitignore"]:
                (own / ".gitignore").unlink()
    folders = {
        folder
        for path, output in reverted.items()
        for folder in Path(path).parents[:-1]
        if output and folder.is_relative_to(output)
    }
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()


def _original(app: AppContext, path: str, revision: _Revision) -> bytes | None:
    if revision.backup is None:
        return None
    stored = app.reader.artifact(revision.backup)
    for content in (stored, app.secrets.restore_in_file(stored)):
        if digest(content) == revision.before:
            return content
    message = f"Nothing was reverted: {path} held an API key, which Retinue does not store."
    raise ConflictError(
        "key_needed", message, "Set the key's variable as it was during the run, and undo again."
    )
