"""Reverting what a run wrote with `write` and `edit`, or with a provider's tools of that kind."""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.effects import FileChange
from retinue.core.errors import ConflictError, RetinueError
from retinue.core.events import CallFinished, CallStarted, Event, FileChanged, FilesReverted
from retinue.core.runs import Run, short
from retinue.services.callers import require_outsider
from retinue.services.site import Site
from retinue.system.files import current_digest, write_atomically


class Undone(Struct, frozen=True):
    """What `undo` did. Paths are relative to the workspace."""

    reverted: tuple[str, ...]
    kept: tuple[str, ...]
    """Files that somebody else has changed too."""


class _Revision(Struct):
    """All of a run's changes to one file."""

    before: str | None
    backup: str | None
    after: str
    unbroken: bool = True
    """False if the file was changed in another way between two of them."""


def undo(site: Site, run: Run, *, keep_changed: bool = False) -> Undone:
    """Reverts all files or none, unless told to keep those that changed since. Doing it twice is harmless."""
    require_outsider(site, "undo a run")
    name = short(run.id)
    claim = site.ledger.claim(run.id) if run.state.ended else None
    if claim is None:
        raise ConflictError(
            "run_not_ended", f"Run {name} has not ended.", f"Run `retinue cancel {name}` first."
        )
    root = site.folder_of(run)
    with claim:
        originals: dict[str, bytes | None] = {}
        kept = []
        try:
            for path, revision in _revisions(site.ledger.events(run.id)).items():
                found = current_digest(root / path)
                if found == revision.before:
                    continue
                if (
                    (found or "") == revision.after
                    and revision.unbroken
                    and os.path.realpath(root / path) == str(root / path)
                ):
                    originals[path] = _original(site, path, revision)
                else:
                    kept.append(path)
            if kept and not keep_changed:
                message = f"Nothing was reverted, because other changes would be lost in: {', '.join(kept)}."
                raise ConflictError("files_changed", message, "`--keep-changed` reverts the other files.")
            for path, content in originals.items():
                if content is None:
                    (root / path).unlink()
                else:
                    write_atomically(root / path, content)
        except OSError as error:
            message = f"Cannot revert {error.filename or 'a file'}: {error.strerror}."
            raise RetinueError("undo_failed", message, "Mend that and undo again.") from error
        if originals:
            site.ledger.record(claim, FilesReverted(tuple(originals)))
    return Undone(tuple(originals), tuple(kept))


def _revisions(events: Iterable[Event]) -> dict[str, _Revision]:
    revisions: dict[str, _Revision] = {}
    for change, backup in _changes(events):
        if revision := revisions.get(change.path):
            revision.unbroken &= revision.after == (change.before or "")
            revision.after = change.after
        else:
            revisions[change.path] = _Revision(change.before, backup, change.after)
    return revisions


def _changes(events: Iterable[Event]) -> Iterator[tuple[FileChange, str | None]]:
    intents: dict[str, CallStarted] = {}
    for event in events:
        match event.fact:
            case FileChanged(change, backup):
                yield change, backup
            case CallStarted(call) as intent:
                intents[call] = intent
            case CallFinished(result) if not result.error and result.call in intents:
                intent = intents.pop(result.call)
                # What `setup` changes lies outside the workspace, and `--remove` undoes it.
                if intent.effect.change and not os.path.isabs(intent.effect.change.path):
                    yield intent.effect.change, intent.backup


def _original(site: Site, path: str, revision: _Revision) -> bytes | None:
    if revision.backup is None:
        return None
    stored = site.ledger.artifact(revision.backup)
    for content in (stored, site.secrets.restore_in_file(stored)):
        if digest(content) == revision.before:
            return content
    message = f"Nothing was reverted: {path} held an API key, which Retinue does not store."
    raise ConflictError(
        "key_needed", message, "Set the key's variable as it was during the run, and undo again."
    )
