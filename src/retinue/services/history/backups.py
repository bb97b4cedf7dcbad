"""Backing the ledger up, and restoring it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from retinue.core.errors import NotFoundError, StorageError, UsageError
from retinue.ledger import backups, restoring, schedules
from retinue.ledger.backups import Backup, VerifiedBackup
from retinue.ledger.restoring import RestoredLedger
from retinue.ledger.sqlite import LEDGER_FILE
from retinue.ledger.writer import Ledger
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run, require_person
from retinue.services.context.cron import next_after

__all__ = ["Backup", "back_up", "prepare_restore"]

_SKIPPED = "The ledger was restored, so the occurrences since its backup were skipped."


def back_up(app: AppContext, folder: Path) -> tuple[Backup, int]:
    """Make or renew the backup in `folder`. Return it, and the number of artifacts that had to be copied."""
    require_outside_run(app, "back up the ledger")
    state, folder = app.folders.state, folder.resolve()
    if folder.is_relative_to(state.resolve()):
        message = f"{folder} is in the state folder, and would be lost with it."
        raise UsageError("bad_usage", message, "Name a folder elsewhere, best on another disk.")
    if not (app.reader.cursor() or app.reader.record_problems()):
        raise NotFoundError("ledger_not_found", "Nothing has been recorded, so there is nothing to back up.")
    app.make_state_folder()
    return backups.back_up(app.reader, state, folder)


class PendingRestore:
    """A backup that has been verified, and can replace the ledger."""

    def __init__(self, app: AppContext, backup: VerifiedBackup) -> None:
        self._app = app
        self._backup = backup
        self.backup = backup.summary
        self.is_shared = bool(app.reader.address)
        self.unended = len(backup.ledger.runs_where(restoring.UNENDED))

    def perform(self) -> RestoredLedger:
        state, address = self._app.folders.state, self._app.reader.address
        self._app.close()
        return restoring.restore(self._backup, state, address, _skip_missed)


@contextmanager
def prepare_restore(app: AppContext, folder: Path) -> Iterator[PendingRestore]:
    """Verify the backup in `folder`. The ledger is not touched until `perform` is called."""
    action = "restore the ledger"
    require_outside_run(app, action)
    with suppress(StorageError):  # Without a readable ledger, only its variable gives a member away.
        require_person(app, action)
    state, folder = app.folders.state, folder.resolve()
    if folder == state.resolve():
        message = f"{state / LEDGER_FILE} is the ledger itself."
        raise UsageError("bad_usage", message, "Name the folder of a backup.")
    app.make_state_folder()
    draft = state / restoring.RESTORES / backups.DRAFT
    with backups.exclusively(app.reader), backups.verified(folder, draft) as backup:
        yield PendingRestore(app, backup)


def _skip_missed(ledger: Ledger) -> list[str]:
    """Move each schedule past the occurrences that may have fired since the backup. Return their names."""
    now = datetime.now(UTC)
    missed = [each for each in schedules.schedules(ledger, None) if each.due and each.due <= now]
    for schedule in missed:
        try:
            after = replace(schedule, due=next_after(schedule.cron, schedule.timezone, now), error=_SKIPPED)
        except UsageError as error:
            after = replace(schedule, due=None, error=str(error))
        schedules.update(ledger, schedule, after)
    return [schedule.name for schedule in missed]
