"""Backups. Whatever the ledger's database, a backup is a folder with a SQLite file and the artifacts.

The file is put in place last, in one step, so the folder always holds one whole backup or none.
"""

import hashlib
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.errors import ConflictError, NotFoundError, StorageError, UsageError
from retinue.core.limits import LEDGER_BUSY_SECONDS, OWNER_SECONDS
from retinue.ledger.artifacts import ArtifactFiles, ArtifactTable
from retinue.ledger.copying import replace_rows
from retinue.ledger.database import RESTORE_HINT
from retinue.ledger.pruning import BACKUP_LOCK
from retinue.ledger.reader import LedgerReader
from retinue.ledger.sqlite import LEDGER_FILE, SEAL_BACKUP, SQLite, storage_errors
from retinue.ledger.writer import Ledger
from retinue.system.files import make_folders, sync_folder, write_atomically
from retinue.system.folders import KEY_FILE
from retinue.system.locks import Lock, probe

DRAFT = "draft"
_FOLDER_LOCK = "backup.lock"


class _Label(Struct, frozen=True):
    """What a backup says of itself, in a table of its own."""

    created: datetime
    host: str = ""
    """The name of the host that made it, if its ledger was shared."""
    rows: str | None = None
    """The digest of all its other rows."""
    key: str | None = None
    """The digest of its snapshot key."""
    lacking: tuple[str, ...] = ()
    """The artifacts that the ledger had already lost."""


class Backup(Struct, frozen=True):
    """What a backup holds."""

    folder: str
    created: datetime
    runs: int
    artifacts: int
    lacking: tuple[str, ...]
    """The artifacts that the ledger had already lost, and so the backup lacks too."""


class VerifiedBackup(Struct, frozen=True):
    """A backup that is whole, with a working copy of its database in the present format."""

    summary: Backup
    ledger: Ledger
    """The working copy. It reads its artifacts from the backup."""
    file: Path
    host: str
    key: bytes | None


def back_up(source: LedgerReader, state: Path, folder: Path) -> tuple[Backup, int]:
    """Make or renew the backup in `folder`. Return it, and the number of artifacts that had to be copied."""
    with exclusively(source), storage_errors(folder), _writing_to(folder):
        _require_same_ledger(source, folder)
        _require_sound(source)
        return write_backup(source, state, folder)


@contextmanager
def exclusively(ledger: LedgerReader) -> Iterator[None]:
    """Keep this host's other backups and restores waiting, and `prune` from deleting artifacts."""
    path = ledger.lock_path(BACKUP_LOCK)
    with storage_errors(path):
        path.parent.mkdir(mode=0o700, exist_ok=True)
    with _holding(path):
        yield


def write_backup(
    source: LedgerReader, state: Path, folder: Path, *, is_last_copy: bool = False
) -> tuple[Backup, int]:
    """Write a backup of the source.

    The last copy of a ledger is made within the change that replaces it, and is kept even if it is damaged.
    """
    files = ArtifactFiles(folder / "artifacts")
    with scratch(folder / DRAFT) as draft:
        with closing(Ledger(draft)) as copy:
            created = datetime.now(UTC).replace(microsecond=0)
            with nullcontext() if is_last_copy else source.frozen():
                with copy.change():
                    replace_rows(source, copy)
                names = copy.artifact_names()
                wanted = [name for name in names if not _is_whole(files, name)]
                lacking = [name for name in wanted if not _try_copy(source, files, name)]
            deadline = time.monotonic() + OWNER_SECONDS
            lacking = [name for name in lacking if not _copy_once_written(source, files, name, deadline)]
            if not is_last_copy and (faults := copy.record_problems()):
                raise StorageError("copy_failed", f"The backup did not read back: {faults[0]}", "Try again.")
            label = _Label(
                created, source.host, _digest_of_rows(draft), _copy_key(state, folder), (*lacking,)
            )
            summary = _summary(copy, folder, label)
        _seal(draft / LEDGER_FILE, label)
        (draft / LEDGER_FILE).replace(folder / LEDGER_FILE)
        sync_folder(folder)
    for name in set(files.names()).difference(names):
        files.delete(name)
    for leftover in folder.glob("**/.retinue-*.tmp"):
        leftover.unlink()
    return summary, len(wanted) - len(lacking)


@contextmanager
def verified(folder: Path, draft: Path) -> Iterator[VerifiedBackup]:
    """Check all of a backup, or of a copy of a state folder, and yield it. Nothing in `folder` is changed."""
    with storage_errors(folder):
        if not (folder / LEDGER_FILE).is_file():
            hint = "Name a folder in which `retinue ledger backup` has finished."
            raise NotFoundError("ledger_not_found", f"There is no backup in {folder}.", hint)
    with probe(folder / _FOLDER_LOCK) as is_free, scratch(draft):
        if not is_free:
            raise StorageError("ledger_busy", f"A backup is being written to {folder}.", "Wait for it.")
        try:
            backup = _verify(folder, draft)
        except StorageError as error:
            problem = error.message.replace(str(draft), str(folder))
            if error.code not in ("ledger_damaged", "artifact_damaged"):
                raise StorageError(error.code, problem, error.hint) from error
            message = f"The backup cannot be used: {problem}"
            raise StorageError(error.code, message, "Nothing was changed. Use another backup.") from error
        with closing(backup.ledger):
            yield backup


def copy_artifact(source: LedgerReader, target: ArtifactFiles | ArtifactTable, name: str) -> None:
    """Write an artifact in place of any damaged one, and check that it reads back."""
    content = source.artifact(name)
    target.delete(name)
    target.write(name, content)
    if target.read(name) != content:
        raise StorageError("copy_failed", f"{target.location(name)} did not read back.", "Check its disk.")


def copy_missing_artifacts(backup: VerifiedBackup, target: ArtifactFiles | ArtifactTable) -> None:
    for name in set(backup.ledger.artifact_names()).difference(backup.summary.lacking):
        if not _is_whole(target, name):
            copy_artifact(backup.ledger, target, name)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """Yield an empty private folder, and delete it afterwards. The caller's lock must cover it."""
    shutil.rmtree(folder, ignore_errors=True)
    with storage_errors(folder):
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _verify(folder: Path, draft: Path) -> VerifiedBackup:
    file = draft / LEDGER_FILE
    with storage_errors(file):
        originals = [path for path in (folder / LEDGER_FILE, folder / f"{LEDGER_FILE}-wal") if path.exists()]
        for path in originals:
            shutil.copyfile(path, draft / path.name)
            (draft / path.name).chmod(0o600)
        changed = datetime.fromtimestamp(int(max(path.stat().st_mtime for path in originals)), UTC)
        with closing(SQLite(file, file.as_uri())) as database:
            if not database.execute("PRAGMA user_version")[0][0]:
                raise StorageError("ledger_damaged", f"{file} is empty.")
            label = _label_of(database) or _Label(changed)
            if database.problems() or label.rows not in (None, _digest_of_rows(draft)):
                raise StorageError("ledger_damaged", f"{file} is damaged.")
            database.execute("DROP TRIGGER IF EXISTS sealed")
            database.execute("DROP TABLE IF EXISTS backup")
            database.execute("PRAGMA journal_mode = WAL")
        key = _key_of(folder, label)
    ledger = Ledger(draft)
    try:
        ledger.artifacts = ArtifactFiles(folder / "artifacts")
        if faults := ledger.record_problems():
            raise StorageError("ledger_damaged", faults[0])
        for name in set(ledger.artifact_names()).difference(label.lacking):
            ledger.artifact(name)
        return VerifiedBackup(_summary(ledger, folder, label), ledger, file, label.host, key)
    except BaseException:
        ledger.close()
        raise


@contextmanager
def _holding(path: Path) -> Iterator[None]:
    with storage_errors(path):
        lock = Lock.acquire(path, LEDGER_BUSY_SECONDS)
    if lock is None:
        raise StorageError("ledger_busy", "Another backup or restore is at work.", "Wait for it.")
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    """Make the folder private and lock it. One that holds anything but a backup is refused."""
    is_empty = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_empty or (folder / _FOLDER_LOCK).exists()):
        hint = "Name a new or empty folder, or one that holds an earlier backup."
        raise UsageError("bad_usage", f"{folder} holds something other than a backup.", hint)
    make_folders(folder)
    folder.chmod(0o700)
    with _holding(folder / _FOLDER_LOCK):
        yield


def _require_same_ledger(source: LedgerReader, folder: Path) -> None:
    """Refuse to replace the backup of another ledger, such as one that was lost and has been begun anew."""
    file, query = folder / LEDGER_FILE, "SELECT id FROM identity"
    try:
        with closing(SQLite(file, f"{file.as_uri()}?immutable=1")) as database:
            theirs = database.execute(query)[0][0]
    except StorageError:
        return  # There is no backup yet, or none that could be restored.
    if theirs != source.execute(query)[0][0]:
        hint = f"Name another folder. If that ledger was lost, run `retinue ledger restore {folder}`."
        raise ConflictError("other_ledger", f"{folder} holds the backup of another ledger.", hint)


def _require_sound(source: LedgerReader) -> None:
    if faults := source.record_problems():
        message = f"The ledger is damaged: {faults[0]} No backup was made or replaced."
        raise StorageError("ledger_damaged", message, RESTORE_HINT)


def _is_whole(artifacts: ArtifactFiles | ArtifactTable, name: str) -> bool:
    try:
        return digest(artifacts.read(name)) == name
    except StorageError:
        return False


def _try_copy(source: LedgerReader, files: ArtifactFiles, name: str) -> bool:
    """Copy an artifact, or return False if the source's is missing or damaged."""
    try:
        copy_artifact(source, files, name)
    except StorageError as error:
        if error.code != "artifact_damaged":
            raise
        return False
    return True


def _copy_once_written(source: LedgerReader, files: ArtifactFiles, name: str, deadline: float) -> bool:
    """Copy an artifact that a run may be writing just now, since its row comes first."""
    runs = [row[0] for row in source.execute("SELECT run FROM artifacts WHERE digest = ?", name)]
    while any(map(source.is_owned, runs)) and time.monotonic() < deadline:
        if _try_copy(source, files, name):
            return True
        time.sleep(0.02)
    return _try_copy(source, files, name)


def _copy_key(state: Path, folder: Path) -> str | None:
    """Copy the snapshot key, and return the digest of the one that the backup now has.

    An earlier key is never deleted, since older snapshots need it.
    """
    ours, theirs = (read_key(each / KEY_FILE) for each in (state, folder))
    if ours and ours != theirs:
        if theirs:
            write_atomically(folder / f"snapshot.{digest(theirs)[:16]}.key", theirs, new_mode=0o600)
        write_atomically(folder / KEY_FILE, ours, new_mode=0o600)
    key = ours or theirs
    return digest(key) if key else None


def _key_of(folder: Path, label: _Label) -> bytes | None:
    if not label.key:
        return read_key(folder / KEY_FILE)
    for path in folder.glob("snapshot*.key"):
        if digest(key := path.read_bytes()) == label.key:
            return key
    raise StorageError("ledger_damaged", f"{folder / KEY_FILE} is missing or damaged.")


def read_key(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return None


def _digest_of_rows(folder: Path) -> str:
    """Return a digest of a database's rows in any format, since SQLite keeps no checksums."""
    rows = hashlib.sha256()
    # The text index's own tables cannot all be read in the order of their rows.
    tables = """SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'backup'
        AND sql NOT LIKE 'CREATE VIRTUAL %' AND sql NOT LIKE '% WITHOUT ROWID' ORDER BY name"""
    with closing(sqlite3.connect(folder / LEDGER_FILE)) as database:
        for (table,) in database.execute(tables).fetchall():
            for row in database.execute(f'SELECT * FROM "{table}" ORDER BY rowid'):
                rows.update(msgspec.msgpack.encode(row))
    return rows.hexdigest()


def _label_of(database: SQLite) -> _Label | None:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'backup'"):
        return None
    try:
        return msgspec.json.decode(database.execute("SELECT label FROM backup")[0][0], type=_Label)
    except (ValueError, TypeError, IndexError) as error:
        raise StorageError("ledger_damaged", "its label cannot be read.") from error


def _seal(file: Path, label: _Label) -> None:
    """Label the database, and make it one durable file that no run can execute from."""
    with closing(SQLite.for_writing(file)) as database:
        database.execute("PRAGMA journal_mode = DELETE")
        with database.transaction():
            database.execute("CREATE TABLE backup (label TEXT NOT NULL)")
            database.execute("INSERT INTO backup VALUES (?)", msgspec.json.encode(label).decode())
            database.execute(SEAL_BACKUP)
            database.execute("COMMIT")


def _summary(ledger: LedgerReader, folder: Path, label: _Label) -> Backup:
    runs = ledger.execute("SELECT COUNT(*) FROM runs")[0][0]
    artifacts = len(ledger.artifact_names()) - len(label.lacking)
    return Backup(str(folder), label.created, runs, artifacts, label.lacking)
