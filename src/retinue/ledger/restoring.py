"""Putting a backup in the place of the ledger, while other processes may be using it.

The backup does not know what happened after it was made, so all that could act on it is held first.
"""

import fcntl
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from retinue.core.errors import StorageError
from retinue.core.permissions.effects import DELEGATE, QUESTIONS
from retinue.core.runs.events import CallFinished, CallStarted, StateChanged
from retinue.core.runs.run import Reason, Run, State
from retinue.core.team.members import Stage, TeamMember
from retinue.ledger import team
from retinue.ledger.artifacts import ArtifactFiles
from retinue.ledger.backups import (
    Backup,
    VerifiedBackup,
    copy_missing_artifacts,
    read_key,
    write_backup,
)
from retinue.ledger.copying import replace_rows
from retinue.ledger.database import LONG_PAUSES
from retinue.ledger.sqlite import LEDGER_FILE, RESTORING, SQLite, folder_lock, storage_errors
from retinue.ledger.writer import Ledger
from retinue.system.files import sync_folder, write_atomically
from retinue.system.folders import KEY_FILE

RESTORES = "restores"
"""The folder, in the state folder, that keeps what each restore replaced."""
UNENDED = "state IN ('queued', 'running', 'waiting')"


class RestoredLedger(Struct, frozen=True):
    """The outcome of a restore."""

    backup: Backup
    waiting: list[str]
    """The runs that now wait for reconciliation. A child is reconciled with its parent, and is not listed."""
    skipped_schedules: list[str]
    """The schedules that had occurrences since the backup, which are not made up for."""
    revoked_tokens: int
    kept: str | None
    """The folder that holds what was replaced, if there was anything."""


class _Present(Struct, frozen=True):
    """What a restore has to know of the ledger that it replaces."""

    host: str = ""
    cursor: int = 0
    tokens: frozenset[str] = frozenset()


def restore(
    backup: VerifiedBackup, state: Path, address: str | None, skip_missed: Callable[[Ledger], list[str]]
) -> RestoredLedger:
    """Replace the ledger. `skip_missed` moves a ledger's due schedules on, and returns their names."""
    kept = state / RESTORES / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
    if (state / RESTORING).is_symlink():
        kept = state / os.readlink(state / RESTORING)
    replacing = _on_server(backup, state, address, kept) if address else _in_file(backup, state, kept)
    # No process can write from here until the new ledger is in place, so no occurrence fires unseen.
    with storage_errors(state), replacing as present:
        ledger = backup.ledger
        skipped = skip_missed(ledger)
        with ledger.change():
            _adopt(ledger, backup.host, present)
            waiting = _hold_runs(ledger, f"{backup.summary.created:%Y-%m-%d %H:%M:%S} UTC")
            _hold_team(ledger)
            revoked = _revoke_tokens(ledger, present.tokens)
    with suppress(OSError):
        kept.rmdir()  # if there was nothing to keep
    return RestoredLedger(backup.summary, waiting, skipped, revoked, str(kept) if kept.exists() else None)


@contextmanager
def _on_server(backup: VerifiedBackup, state: Path, address: str, kept: Path) -> Iterator[_Present]:
    """Replace a shared ledger's rows after the block, all in one transaction."""
    with closing(Ledger(state, address)) as target, target.change():
        target.execute(LONG_PAUSES)
        yield _Present(target.host, target.cursor(), _token_digests(target.execute))
        kept.mkdir(mode=0o700)
        write_backup(target, state, kept, is_last_copy=True)
        copy_missing_artifacts(backup, target.artifacts)
        replace_rows(backup.ledger, target)
        _put_key_back(backup, state)


@contextmanager
def _in_file(backup: VerifiedBackup, state: Path, kept: Path) -> Iterator[_Present]:
    """Replace the ledger's file after the block. The old one need not be readable."""
    file, artifacts = state / LEDGER_FILE, ArtifactFiles(state / "artifacts")
    kept.mkdir(mode=0o700, exist_ok=True)
    copy_missing_artifacts(backup, artifacts)
    with ExitStack() as stack:
        present = _Present()
        try:
            database = stack.enter_context(closing(SQLite(file, f"{file.as_uri()}?mode=rw")))
            stack.enter_context(database.transaction())
            cursor = next((row[0] for row in database.execute("SELECT position FROM changes")), 0)
            present = _Present("", cursor, _token_digests(database.execute))
        except StorageError as error:
            if error.code == "ledger_busy":
                raise
        yield present
        if backup.ledger.execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StorageError("ledger_busy", f"Another program is reading {backup.file}.", "Try again.")
        backup.ledger.close()
        if file.exists():
            _link_artifacts(artifacts, kept)
        if (key := read_key(state / KEY_FILE)) and not (kept / KEY_FILE).exists():
            write_atomically(kept / KEY_FILE, key, new_mode=0o600)
        with _exchanging(state, kept):
            _put_key_back(backup, state)
            backup.file.replace(file)


@contextmanager
def _exchanging(state: Path, kept: Path) -> Iterator[None]:
    """Move the ledger's files to `kept`, and let no process open the ledger until the block has finished.

    That holds after a crash too, since SQLite would take a database and another's side files for one.
    """
    with folder_lock(state, fcntl.LOCK_EX):
        with suppress(FileExistsError):
            (state / RESTORING).symlink_to(kept.relative_to(state))
        sync_folder(state)
        for name in (LEDGER_FILE + suffix for suffix in ("", "-wal", "-shm", "-journal")):
            with suppress(FileNotFoundError):
                if (kept / name).exists():  # An earlier attempt got further than this.
                    (state / name).unlink()
                else:
                    (state / name).rename(kept / name)
        for folder in (kept, kept.parent, state):
            sync_folder(folder)
        yield
        sync_folder(state)
        (state / RESTORING).unlink()
        sync_folder(state)


def _link_artifacts(artifacts: ArtifactFiles, kept: Path) -> None:
    """Give the old ledger its own links to the artifacts, which `prune` would otherwise take from it."""
    links = ArtifactFiles(kept / "artifacts")
    for name in artifacts.names():
        links.location(name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            links.location(name).hardlink_to(artifacts.location(name))


def _put_key_back(backup: VerifiedBackup, state: Path) -> None:
    if backup.key:
        write_atomically(state / KEY_FILE, backup.key, new_mode=0o600)
        (state / KEY_FILE).chmod(0o600)


def _token_digests(execute: Callable[[str], list[Any]]) -> frozenset[str]:
    return frozenset(row[0] for row in execute("SELECT digest FROM tokens"))


def _adopt(ledger: Ledger, made_on: str, present: _Present) -> None:
    """Fit the backup's rows to the ledger that they go into, and make every earlier claim void."""
    if bool(made_on) != bool(present.host):  # Only a shared ledger's hosts have names.
        for table in ("runs", "members", "schedules"):
            ledger.execute(f"UPDATE {table} SET host = ? WHERE host = ?", present.host, made_on)
    ledger.execute("UPDATE changes SET position = ?", max(present.cursor, ledger.cursor()))
    # The epochs of the live claims may be unreadable, so the new one is drawn from far beyond them.
    ledger.execute("UPDATE runs SET epoch = ?, holder = NULL", 2**61 + secrets.randbits(60))


def _hold_runs(ledger: Ledger, moment: str) -> list[str]:
    """Make every run that had not ended wait for reconciliation, and return those that are no children."""
    runs = ledger.runs_where(UNENDED)
    started: dict[str, list[str]] = {}
    for run in runs:
        if not run.member:
            started.setdefault(run.root, []).extend(_open_calls(ledger, run))
    ledger.execute(
        f"UPDATE runs SET restored = ? WHERE {UNENDED} AND restored IS NULL AND member IS NULL", moment
    )
    for run in runs:
        detail = f"The ledger was restored from a backup of {ledger.restored_from(run.id) or moment}."
        if run.member:
            team.set_stage(ledger, run.id, Stage.SENT)
            detail += f" This may have reached {run.agent}, and is not sent again."
        elif calls := started[run.root]:
            detail += f" This was started, and it and more may have happened: {'; '.join(calls)}"
        else:
            detail += " The run may have gone on after that."
        if run.state is State.WAITING:
            ledger.append(run.id, StateChanged(State.QUEUED))  # This withdraws its pending approval.
        ledger.append(run.id, StateChanged(State.WAITING, Reason.RECONCILIATION, detail))
    return [run.id for run in runs if not run.parent]


def _open_calls(ledger: Ledger, run: Run) -> list[str]:
    """Return the summaries of the run's calls that have no result, and may have had an effect."""
    calls: dict[str, str] = {}
    for event in ledger.events(run.id):
        match event.fact:
            case CallStarted(call, effect) if not (effect.harmless or effect.tool in (DELEGATE, *QUESTIONS)):
                calls[call] = effect.summary
            case CallFinished(result):
                calls.pop(result.call, None)
    return list(calls.values())


def _hold_team(ledger: Ledger) -> None:
    """Keep notices from being pasted again, and a member's present turn from answering an old request."""
    ledger.execute(f"UPDATE runs SET told = 1 WHERE sender IS NOT NULL AND NOT {UNENDED}")
    for identifier, body in ledger.execute("SELECT id, body FROM members"):
        member = replace(msgspec.json.decode(body, type=TeamMember), turn=None)
        ledger.execute(
            "UPDATE members SET body = ? WHERE id = ?", msgspec.json.encode(member).decode(), identifier
        )


def _revoke_tokens(ledger: Ledger, valid: frozenset[str]) -> int:
    """Delete the tokens that may have been revoked since the backup, and return their number."""
    revoked = _token_digests(ledger.execute) - valid
    for digest in revoked:
        ledger.execute("DELETE FROM tokens WHERE digest = ?", digest)
    return len(revoked)
