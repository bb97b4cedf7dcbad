"""Applies edits in an order that is safe to interrupt: backup, receipt, file, clean-up."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from retinue.core.digests import digest
from retinue.core.ports.tools import ToolError
from retinue.services.setup.planning.edits import Edit
from retinue.services.setup.planning.target import missing_folders
from retinue.services.setup.receipts import Receipt, all_receipts
from retinue.system.files import current_digest, sync_folder, temporary_path, write_atomically
from retinue.system.locks import Lock

BACKUPS = 10
"""How many backups of one file are kept. The oldest are deleted."""
BUSY_SECONDS = 5
"""How long setup waits for another one to finish writing. Then it fails as `busy`."""

# The lock admits one writer, so one name is enough, and the next writer reuses a killed one's temporary file.
_WRITER = "setup"


def apply(edits: Sequence[Edit], state: Path, run: str) -> list[Path]:
    """Apply the edits under the setup lock, and return the paths of the backups."""
    (state / "setup").mkdir(mode=0o700, exist_ok=True)
    lock = Lock.acquire(state / "setup" / "lock", BUSY_SECONDS)
    if lock is None:
        raise ToolError("busy", "Not done: another setup is writing. Run setup again.")
    try:
        receipts, backups = all_receipts(state), []
        for edit in edits:
            receipts.pop(edit.receipt_file, None)
            receipt = _with_shared(edit, receipts.values())
            receipts[edit.receipt_file] = receipt
            backups.append(_apply(replace(edit, receipt=receipt), state, run))
        return [backup for backup in backups if backup]
    finally:
        lock.release()


def _with_shared(edit: Edit, others: Collection[Receipt]) -> Receipt:
    """Return an edit's receipt, with the file and folders that setup made for other entries too.

    What was made for one entry may come to hold another, and is deleted with whichever is removed last.
    """
    path, receipt = Path(edit.plan.path), edit.receipt
    if edit.plan.step not in ("add", "update"):
        return receipt
    made = {*missing_folders(path), *(folder for each in (receipt, *others) for folder in each.made_folders)}
    return replace(
        receipt,
        made_file=receipt.made_file or any(each.made_file and each.path == receipt.path for each in others),
        made_folders=tuple(folder for folder in map(str, path.parents) if folder in made),
    )


def _apply(edit: Edit, state: Path, run: str) -> Path | None:
    path, backup = Path(edit.plan.path), None
    if edit.plan.step != "tidy":
        _check_unchanged(edit)
    with suppress(FileNotFoundError, NotADirectoryError):
        temporary_path(path, edit.receipt.writer).unlink()
    if edit.before != edit.after:
        if edit.before is not None and not edit.receipt.copy:
            backup = _keep_backup(state / "backups", path, edit.before)
        receipt = msgspec.json.encode(replace(edit.receipt, writer=run))
        write_atomically(edit.receipt_file, receipt, writer=_WRITER, new_mode=0o600)
        # A running program may have saved its settings while the backup and receipt were written.
        _check_unchanged(edit)
        if edit.after is None:
            path.unlink()
            sync_folder(path.parent)
        else:
            write_atomically(path, edit.after, writer=run, new_mode=edit.new_mode)
    if edit.plan.step in ("remove", "tidy"):
        for folder in edit.receipt.leftovers(path):
            with suppress(OSError):  # The folder is no longer empty.
                folder.rmdir()
        edit.receipt_file.unlink(missing_ok=True)
    return backup


def _check_unchanged(edit: Edit) -> None:
    if current_digest(Path(edit.plan.path)) != edit.plan.before:
        raise ToolError("changed", f"Not done: {edit.plan.path} changed after the plan. Run setup again.")


def _keep_backup(backups: Path, path: Path, content: bytes) -> Path:
    folder = backups / f"{path.name.lstrip('.')}-{digest(bytes(path))[:12]}"
    backups.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    backup = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}{path.suffix}"
    write_atomically(backup, content, writer=_WRITER, new_mode=0o600)
    for old in sorted(set(folder.iterdir()) - {backup}, reverse=True)[BACKUPS - 1 :]:
        old.unlink()
    return backup
