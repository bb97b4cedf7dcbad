"""Changes to the ledger. Each is one transaction, in which events and the state they describe go together."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias
from urllib.parse import quote

import msgspec

from retinue.core.binding import Binding
from retinue.core.digests import digest, digest_of
from retinue.core.errors import ConflictError, StorageError, UsageError
from retinue.core.events import ApprovalDecided, ApprovalRequested, Fact, StateChanged, SteerRequested
from retinue.core.limits import CLAIM_SECONDS, QUEUED_RUNS
from retinue.core.runs import TRANSITIONS, Run, State, short
from retinue.core.usage import Usage
from retinue.ledger.reader import LEDGER_FILE, Reader
from retinue.ledger.sqlite import Database, storage_errors
from retinue.ledger.team import require_room
from retinue.system.files import write_atomically
from retinue.system.locks import Lock

if TYPE_CHECKING:
    from retinue.core.agents import Mandate

Listener: TypeAlias = Callable[[int, Sequence[tuple[str, int, str]]], None]
"""After a commit with events, it gets the change's position, and each event's run, number and type."""


class Claim(msgspec.Struct, frozen=True):
    """Ownership of a run. The lock keeps others out, and the epoch refuses the writes of a former owner."""

    run: str
    epoch: int
    lock: Lock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lock.release()


class Ledger(Reader):
    _database: Database

    def __init__(self, folder: Path, listener: Listener | None = None) -> None:
        super().__init__(folder)
        self._listener = listener
        self._appended: list[tuple[str, int, str]] = []
        self._database = Database.for_writing(folder / LEDGER_FILE)

    def create(
        self,
        run: Run,
        root: Path,
        mandate: "Mandate",
        facts: Sequence[Fact],
        request: str = "",
        artifacts: Sequence[bytes] = (),
    ) -> Claim:
        """Commit a new run, which is owned from its first moment."""
        _require_readable(mandate, type(mandate))
        lock = self._lock(run.id)
        assert lock, "nobody else knows this id"
        frozen, named = digest_of(mandate), {digest(content): content for content in artifacts}
        try:
            for name, content in named.items():
                self._write_artifact(name, content)
            with self.change() as position:
                self._refuse_rivals(run)
                self.add_workspace(run.workspace, root)
                self._insert_once("mandates", frozen, _json(mandate))
                row = msgspec.to_builtins(run)
                del row["approval"]
                row |= {"usage": _json(run.usage), "mandate": frozen, "position": position}
                row |= {"epoch": 1, "last_seq": 0, "request": request, "due": 0}
                row |= {"queued": int(run.queued), "worktree": _json(run.worktree)}
                marks = ", ".join("?" * len(row))
                self._database.execute(f"INSERT INTO runs ({', '.join(row)}) VALUES ({marks})", *row.values())
                self._append(run.id, facts)
                for name, content in named.items():
                    self._link_artifact(name, run.id, len(content))
                    self._write_artifact(name, content)  # only if it was pruned a moment ago
        except BaseException:
            lock.release()
            raise
        return Claim(run.id, 1, lock)

    def claim(self, run: str, inherited: Lock | None = None) -> Claim | None:
        """None while another executor owns the run."""
        lock = inherited or self._lock(run)
        if lock is None:
            return None
        try:
            with self.change():
                query = "UPDATE runs SET epoch = epoch + 1 WHERE id = ? RETURNING epoch"
                return Claim(run, self._database.execute(query, run)[0][0], lock)
        except BaseException:
            lock.release()
            raise

    def claim_if_due(self, run: str) -> Claim | None:
        """For a worker, which does not wait for a lock."""
        if not (lock := self._lock(run, patience=0)):
            return None
        try:
            with self.change(durable=False):
                query = (
                    "UPDATE runs SET epoch = epoch + 1"
                    " WHERE id = ? AND state IN (?, ?) AND due <= ? RETURNING epoch"
                )
                rows = self.select(query, run, State.QUEUED, State.RUNNING, time.time())
        except BaseException:
            lock.release()
            raise
        if not rows:
            lock.release()
        return Claim(run, rows[0][0], lock) if rows else None

    def requeue(self, claim: Claim, delay: float = 0, detail: str | None = None) -> None:
        with self.change():
            self._require_owner(claim)
            if self.stored_run(claim.run).state is State.WAITING:
                self._append(claim.run, [StateChanged(State.QUEUED, detail=detail)])
            self.select(
                "UPDATE runs SET due = ? WHERE id = ?", time.time() + delay if delay else 0, claim.run
            )

    def add_workspace(self, identifier: str, root: Path) -> None:
        """Within a change."""
        self._insert_once("workspaces", identifier, quote(os.fsencode(root)))

    def record(
        self,
        claim: Claim,
        *facts: Fact,
        usage: Usage | None = None,
        output: str | None = None,
        durable: bool = True,
    ) -> None:
        """Write as the run's owner."""
        with self.change(durable=durable):
            self._require_owner(claim)
            self._append(claim.run, facts)
            if usage:
                self._charge(claim.run, usage)
            if output is not None:
                self._database.execute("UPDATE runs SET output = ? WHERE id = ?", output, claim.run)

    def bind(self, claim: Claim, binding: Binding) -> None:
        """Tie the run's conversation to a session. It is durable with the next durable write."""
        with self.change(durable=False):
            self._require_owner(claim)
            self._database.execute(
                "INSERT INTO bindings SELECT conversation, ?, ? FROM runs WHERE id = ?"
                " ON CONFLICT (conversation) DO UPDATE SET session = excluded.session",
                *(binding.provider, binding.reveal(binding.provider), claim.run),
            )

    def binding(self, conversation: str) -> Binding | None:
        rows = self.select("SELECT provider, session FROM bindings WHERE conversation = ?", conversation)
        return Binding(*rows[0]) if rows else None

    def post(self, run: str, *facts: Fact) -> None:
        """Write what a person decided, whoever owns the run."""
        _require_readable(facts, list[Fact])
        with self.change():
            self._append(run, facts)

    def append(self, run: str, *facts: Fact) -> None:
        """Within a change, for a run that has no owner."""
        self._append(run, facts)

    def store_artifact(self, content: bytes, run: str) -> str:
        """The file is synced before an event mentions it, and never changes. Its row stops pruning."""
        name = digest(content)
        with self.change(durable=False):
            self._link_artifact(name, run, len(content))
        self._write_artifact(name, content)
        return name

    def _link_artifact(self, name: str, run: str, size: int) -> None:
        self.select("INSERT INTO artifacts VALUES (?, ?, ?) ON CONFLICT DO NOTHING", name, run, size)

    def _write_artifact(self, name: str, content: bytes) -> None:
        path = self._artifact_path(name)
        with storage_errors(path):
            if not path.exists():
                path.parent.parent.mkdir(mode=0o700, exist_ok=True)
                write_atomically(path, content, new_mode=0o400)

    def artifact_files(self) -> list[Path]:
        return list((self._folder / "artifacts").glob("*/[!.]*"))

    def artifact(self, name: str) -> bytes:
        path = self._artifact_path(name)
        with storage_errors(path):
            content = path.read_bytes()
        if digest(content) != name:
            raise StorageError("artifact_damaged", f"{path} is damaged.", "Restore it from a backup.")
        return content

    @contextmanager
    def change(self, *, durable: bool = True, waits: bool = True) -> Iterator[int]:
        """Unless it `waits`, another writer makes it a `StorageError` at once."""
        with self._database.transaction(durable=durable, waits=waits):
            self._appended = []
            position = self.select("UPDATE changes SET position = position + 1 RETURNING position")[0][0]
            yield position
        if self._appended and self._listener:
            self._listener(position, self._appended)

    def _require_owner(self, claim: Claim) -> None:
        if not self.select("SELECT 1 FROM runs WHERE id = ? AND epoch = ?", claim.run, claim.epoch):
            raise ConflictError("claim_lost", f"Another process has taken over run {short(claim.run)}.")

    def _append(self, run: str, facts: Sequence[Fact]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        query = "UPDATE runs SET last_seq = last_seq + ?, updated = ? WHERE id = ? RETURNING last_seq"
        last = self._database.execute(query, len(facts), now, run)[0][0]
        for seq, fact in enumerate(facts, last - len(facts) + 1):
            self._database.execute("INSERT INTO events VALUES (?, ?, ?, ?)", run, seq, now, _json(fact))
            self._appended.append((run, seq, str(fact.__struct_config__.tag)))
            match fact:
                case StateChanged():
                    self._move(run, fact)
                case ApprovalRequested(approval):
                    self._database.execute(
                        "INSERT INTO approvals VALUES (?, ?, ?, 1)"
                        " ON CONFLICT (id) DO UPDATE SET pending = 1",
                        *(approval.id, run, seq),
                    )
                case SteerRequested() if self.stored_run(run).state.ended:
                    raise ConflictError("run_ended", f"Run {short(run)} has ended.")
                case ApprovalDecided(approval):
                    if not self._database.execute(
                        "SELECT 1 FROM approvals WHERE id = ? AND pending = 1", approval
                    ):
                        message = f"Approval {short(approval)} no longer waits for a verdict."
                        raise ConflictError("already_decided", message, f"See `retinue show {short(run)}`.")

    def _move(self, run: str, change: StateChanged) -> None:
        state = State(self._database.execute("SELECT state FROM runs WHERE id = ?", run)[0][0])
        if change.state not in TRANSITIONS[state]:
            raise ConflictError(
                "wrong_state", f"Run {short(run)} is {state}, and cannot become {change.state}."
            )
        self._database.execute(
            "UPDATE runs SET state = ?, reason = ?, detail = ? WHERE id = ?",
            *(change.state, change.reason, change.detail, run),
        )
        if state is State.WAITING:
            self._database.execute("UPDATE approvals SET pending = 0 WHERE run = ? AND pending = 1", run)

    def _charge(self, run: str | None, usage: Usage) -> None:
        while run:
            spent, parent = self._database.execute("SELECT usage, parent FROM runs WHERE id = ?", run)[0]
            total = msgspec.json.decode(spent, type=Usage) + usage
            self._database.execute("UPDATE runs SET usage = ? WHERE id = ?", _json(total), run)
            # A parent's own clock runs while its child works.
            run, usage = parent, msgspec.structs.replace(usage, seconds=0.0)

    def _refuse_rivals(self, run: Run) -> None:
        if run.key is not None and self.run_with_key(run.workspace, run.key):
            raise ConflictError("key_taken", f"A run with the key `{run.key}` exists.")
        waiting = "SELECT COUNT(*) FROM runs WHERE queued = 1 AND state = ?"
        if run.queued and self.select(waiting, State.QUEUED)[0][0] >= QUEUED_RUNS:
            hint = "Let `retinue worker` take some, or cancel some."
            raise ConflictError(
                "queue_full", f"The queue holds {QUEUED_RUNS:,} runs, which is its limit.", hint
            )
        if run.member:
            require_room(self, run.member)
        query = "SELECT id, state FROM runs WHERE conversation = ? ORDER BY position DESC LIMIT 1"
        for latest, state in self._database.execute(query, run.conversation):
            if not State(state).ended:
                raise ConflictError(
                    "conversation_busy",
                    f"Run {short(latest)} of this conversation has not ended.",
                    f"Let it finish, or end it with `retinue cancel {short(latest)}`.",
                )

    def _insert_once(self, table: str, key: str, value: object) -> None:
        self._database.execute(f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO NOTHING", key, value)

    def _lock(self, run: str, patience: float = CLAIM_SECONDS) -> Lock | None:
        path = self.lock_path(run)
        with storage_errors(path):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            # A reader's probe holds the lock for a moment, so one refusal proves nothing.
            return Lock.acquire(path, patience)


def _require_readable(value: object, shape: Any) -> None:
    """Python callers are not held to the types, and a row that cannot be read back would block its run."""
    try:
        msgspec.json.decode(_json(value), type=shape)
    except (TypeError, ValueError) as error:
        raise UsageError("bad_usage", f"An argument is not valid: {error}.") from error


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
