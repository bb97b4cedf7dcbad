"""The steps at which a run and its children changed files, read from their events."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.errors import RetinueError
from retinue.core.permissions.effects import UNDO, Capability, Effect, FileChange
from retinue.core.permissions.secret_files import is_secret
from retinue.core.ports.tools import GENERATE
from retinue.core.runs import events
from retinue.core.runs.run import Run
from retinue.services.context.app import AppContext
from retinue.services.context.children import is_apart
from retinue.services.snapshots.changes import PathChange, PathVersion, changes_in
from retinue.services.snapshots.sealing import Sealer
from retinue.system.files import current_digest


class ChangeStep(Struct, kw_only=True):
    """The changes of one call, or of one undo."""

    run: str
    seq: int
    """The number of its first event."""
    at: datetime
    summary: str
    changes: list[PathChange]
    is_undo: bool = False
    is_certain: bool = True
    """Whether the changes are known to have been made. An undo and a generation record theirs beforehand."""
    output: str | None = None
    """The folder that the files were generated into, if they were."""


def steps_of(app: AppContext, runs: Iterable[Run]) -> list[ChangeStep]:
    """Return the steps of these runs and of their descendants, oldest first."""
    steps: list[ChangeStep] = []
    for run in runs:
        steps += steps_of(app, (each for each in app.reader.children(run.id) if not is_apart(each, run)))
        steps += _own_steps(app, list(app.reader.events(run.id)))
    return sorted(steps, key=lambda step: step.at)


class Contents:
    """Finds the content of a run's versions of files."""

    def __init__(self, app: AppContext, run: Run) -> None:
        self._app = app
        self._run = run
        self._sealer = Sealer(app)

    def of(self, path: bytes, version: PathVersion) -> bytes | None:
        """Return a version's content, or None if it cannot be had. A damaged artifact is an error."""
        if not version.artifact:
            return self._unrecorded(path, version)
        stored = self._app.reader.artifact(version.artifact)
        if version.is_sealed:
            return self._sealer.unseal(stored)
        # A backup has a placeholder for each configured key.
        candidates = (stored, self._app.secrets.restore_in_file(stored))
        return next((each for each in candidates if digest(each) == version.digest), None)

    def to_show(self, path: bytes, version: PathVersion) -> bytes | None:
        """Return a version's content with keys hidden, or None if it is secret or cannot be had."""
        if version.is_sealed or version.omitted or is_secret(os.fsdecode(path)):
            return None
        content = self._app.reader.artifact(version.artifact) if version.artifact else self.of(path, version)
        return None if content is None else self._app.secrets.hide_in_file(content)

    def _unrecorded(self, path: bytes, version: PathVersion) -> bytes | None:
        """Look for what a call wrote without a snapshot: in the file itself, or in a later backup of it."""
        if version.digest:
            with suppress(OSError, RetinueError):
                self._app.require_here(self._run)
                if (
                    current_digest(file := self._app.folder_of(self._run) / os.fsdecode(path))
                    == version.digest
                ):
                    return file.read_bytes()
            with suppress(RetinueError):
                return self._app.reader.artifact(version.digest)
        return None


def _own_steps(app: AppContext, history: Sequence[events.Event]) -> list[ChangeStep]:
    snapshots = {event.fact.call for event in history if isinstance(event.fact, events.SnapshotTaken)}
    intents: dict[str, events.CallStarted] = {}
    summaries = {UNDO: "undo"}
    steps: list[ChangeStep] = []
    listed: list[events.Event] = []

    def add(first: events.Event, call: str, changes: list[PathChange]) -> ChangeStep:
        summary = summaries.get(call, "outside its calls")
        steps.append(ChangeStep(run=first.run, seq=first.seq, at=first.at, summary=summary, changes=changes))
        return steps[-1]

    for event in history:
        match event.fact:
            case events.CallStarted(call, effect) as intent:
                intents[call], summaries[call] = intent, effect.summary
            case events.StepStarted(call, summary):
                summaries[call] = summary
            case events.FileChanged(change, backup, None):
                step = add(event, next(reversed(intents), ""), [_unsnapshotted(change, backup)])
                step.output = _output_of(change.path, (each.effect for each in intents.values()))
                step.is_certain = not step.output
            case events.FileChanged():
                listed.append(event)
            case events.SnapshotTaken(call) as snapshot:
                step, listed = add([*listed, event][0], call, changes_in(app, snapshot)), []
                step.is_undo, step.is_certain = call == UNDO, call != UNDO
            case events.FilesReverted() if steps and steps[-1].is_undo:
                steps[-1].is_certain = True
            case events.CallFinished(result) if result.call in intents:
                intent = intents.pop(result.call)
                written = None if result.error or result.call in snapshots else intent.effect.change
                # What `setup` changes lies outside the workspace, and `--remove` undoes it.
                if written and not os.path.isabs(written.path):
                    add(event, result.call, [_unsnapshotted(written, intent.backup)])
    return steps


def _unsnapshotted(change: FileChange, backup: str | None) -> PathChange:
    """Return a change that only digests record, as those of `generate` and all of format 1."""
    before = PathVersion(0, change.before, backup) if change.before else None
    return PathChange(
        os.fsencode(change.path), before, PathVersion(0, change.after) if change.after else None
    )


def _output_of(path: str, under_way: Iterable[Effect]) -> str | None:
    parts = [part for effect in under_way if effect.tool == GENERATE for part in effect.parts]
    outputs = [part.path for part in parts if part.path and Capability.WRITE in part.capabilities]
    return max((each for each in outputs if Path(path).is_relative_to(each)), key=len, default=None)
