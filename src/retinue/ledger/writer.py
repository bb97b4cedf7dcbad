"""Writing to the ledger. Each change is one transaction, which holds events and the state they describe."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import quote

import msgspec

from retinue.core.digests import digest, digest_of
from retinue.core.errors import ConflictError, UsageError
from retinue.core.limits import OWNER_SECONDS, QUEUED_RUNS
from retinue.core.ports.binding import Binding
from retinue.core.runs.events import (
    ApprovalDecided,
    ApprovalRequested,
    CallFinished,
    CallStarted,
    Fact,
    Reported,
    RunCreated,
    StateChanged,
    SteerRequested,
)
from retinue.core.runs.holds import Hold
from retinue.core.runs.run import TRANSITIONS, Run, State, Worktree, short
from retinue.core.runs.usage import Usage
from retinue.ledger import holds, placement, results, texts
from retinue.ledger.claims import Claim, Claims
from retinue.ledger.database import Database
from retinue.ledger.reader import LedgerReader, open_shared
from retinue.ledger.sqlite import LEDGER_FILE, SQLite
from retinue.ledger.team import require_room

if TYPE_CHECKING:
    from retinue.core.runs.spec import RunSpec

Listener: TypeAlias = Callable[[int, Sequence[tuple[str, int, str]]], None]
"""Called after a commit that has events, with its position and each event's run, number and type."""


class Ledger(LedgerReader):
    """A connection that can write to the ledger. Opening it creates or migrates the ledger."""

    def __init__(self, folder: Path, address: str | None = None, listener: Listener | None = None) -> None:
        super().__init__(folder, address)
        self.claims = Claims(self)
        self._listener = listener
        self._appended: list[tuple[str, int, str]] = []
        self._database = self._open()

    def _open(self) -> Database:
        return open_shared(self.address) if self.address else SQLite.for_writing(self._folder / LEDGER_FILE)

    def create(
        self,
        run: Run,
        root: Path,
        spec: "RunSpec",
        facts: Sequence[Fact],
        request: str = "",
        artifacts: Sequence[bytes] = (),
        under: Claim | None = None,
        *,
        retried: str | None = None,
    ) -> Claim:
        """Commit a new run and return its claim. A child is created `under` its parent's claim.

        The run that is `retried` gives up its key.
        """
        _require_readable(spec, type(spec))
        lock = self.claims.lock(run.id)
        assert lock, "no other process knows this id"
        spec_digest = digest_of(spec)
        named = {digest(content): content for content in artifacts}
        try:
            for name, content in named.items():
                self.artifacts.write(name, content)
            with self.change():
                if under:
                    self.claims.require(under)
                if retried:
                    self.execute("UPDATE runs SET key = NULL WHERE id = ?", retried)
                self._require_no_conflict(run)
                self.add_workspace(run.workspace, root)
                self._insert_once("mandates", spec_digest, _json(spec))
                row = msgspec.to_builtins(run)
                del row["approval"]
                row |= {"usage": _json(run.usage), "mandate": spec_digest, "position": self.cursor() + 1}
                row |= {"epoch": 1, "last_seq": 0, "request": request, "due": 0}
                row |= {"queued": int(run.queued), "worktree": _json(run.worktree)}
                row["host"] = placement.initial_host(self, run, row["worktree"])
                row["holder"] = None if run.queued else self.host or None
                marks = ", ".join("?" * len(row))
                self.execute(f"INSERT INTO runs ({', '.join(row)}) VALUES ({marks})", *row.values())
                results.note_creation(self, run, spec, retried)
                self.append(run.id, *facts)
                for name, content in named.items():
                    self._link_artifact(name, run.id, len(content))
                    self.artifacts.write(name, content)  # In case it was pruned a moment ago.
        except BaseException:
            lock.release()
            raise
        return self.claims.held(run.id, 1, lock)

    def requeue(
        self,
        claim: Claim,
        delay: float = 0,
        detail: str | None = None,
        after: Sequence[Fact] = (),
        hold: Hold | None = None,
    ) -> None:
        """Put a run back in the queue, due after `delay` seconds. This must be its owner's last write.

        The events in `after` are written first in the same transaction, so that no crash leaves it parked.
        """
        with self.change():
            self.claims.require(claim)
            if after:
                self.append(claim.run, *after)
            if self.stored_run(claim.run).state is State.WAITING:
                self.append(claim.run, StateChanged(State.QUEUED, detail=detail, hold=hold))
            due = time.time() + delay if delay else 0
            self.execute("UPDATE runs SET due = ?, reminder = 0, holder = NULL WHERE id = ?", due, claim.run)
            if hold and hold.scope:
                holds.extend(self, hold, due)

    def add_workspace(self, identifier: str, root: Path) -> None:
        """Record a workspace's root, unless it is known. Call this within a change."""
        self._insert_once("workspaces", identifier, quote(os.fsencode(root)))

    def record(
        self,
        claim: Claim,
        *facts: Fact,
        usage: Usage | None = None,
        output: str | None = None,
        durable: bool = True,
        also: Callable[[], None] | None = None,
    ) -> None:
        """Append events as the run's owner. This touches only its own tree, so other owners need not wait."""
        with self.change(durable=durable, exclusive=False):
            self.claims.require(claim)
            if output is not None:
                self.execute("UPDATE runs SET output = ? WHERE id = ?", output, claim.run)
            self.append(claim.run, *facts)
            if usage:
                self._charge(claim.run, usage)
            if also:
                also()

    def move_worktree(self, claim: Claim, worktree: Worktree) -> None:
        """Give a run and its children a worktree that differs from theirs only in its base."""
        with self.change():
            self.claims.require(claim)
            self.execute("UPDATE runs SET worktree = ? WHERE ? IN (id, parent)", _json(worktree), claim.run)

    def bind(self, claim: Claim, binding: Binding) -> None:
        """Link the run's conversation to a session. The link becomes durable with the next durable write."""
        with self.change(durable=False):
            self.claims.require(claim)
            self.execute(
                "INSERT INTO bindings SELECT conversation, ?, ? FROM runs WHERE id = ?"
                " ON CONFLICT (conversation) DO UPDATE SET session = excluded.session",
                *(binding.provider, binding.reveal(binding.provider), claim.run),
            )
            placement.pin(self, claim.run)

    def binding(self, conversation: str) -> Binding | None:
        rows = self.execute("SELECT provider, session FROM bindings WHERE conversation = ?", conversation)
        return Binding(*rows[0]) if rows else None

    def post(self, run: str, *facts: Fact) -> None:
        """Append events to a run without claiming it, as for a person's decision."""
        _require_readable(facts, list[Fact])
        with self.change():
            self.append(run, *facts)

    def store_artifact(self, content: bytes, run: str) -> str:
        """Store content for a run, and return its digest.

        The content is durable before an event mentions it, and never changes. Its row keeps it from being
        pruned.
        """
        return self.store_artifacts([content], run)[0]

    def store_artifacts(self, contents: Sequence[bytes], run: str) -> list[str]:
        """Do as `store_artifact` does, for many at once."""
        named = {digest(content): content for content in contents}
        self.artifacts.write_all(named)
        with self.change(durable=False):
            for name, content in named.items():
                self._link_artifact(name, run, len(content))
        self.artifacts.write_all(named)  # In case one was pruned a moment ago.
        return list(named)

    def _link_artifact(self, name: str, run: str, size: int) -> None:
        self.execute("INSERT INTO artifacts VALUES (?, ?, ?) ON CONFLICT DO NOTHING", name, run, size)

    @contextmanager
    def change(self, *, durable: bool = True, waits: bool = True, exclusive: bool = True) -> Iterator[None]:
        """Make the block one transaction. Without `waits`, raise `StorageError` if another is writing."""
        database = self._database = self._database or self._open()
        with database.transaction(durable=durable, waits=waits, exclusive=exclusive):
            self._appended = []
            yield
            position = database.commit({run for run, _, _ in self._appended})
        if self._appended and self._listener:
            self._listener(position, self._appended)

    def write_lock(self) -> AbstractContextManager[None]:
        """Return a context during which no other connection can write."""
        self._database = self._database or self._open()
        return self._database.transaction()

    def append(self, run: str, *facts: Fact) -> None:
        """Append events and apply them to the run's row, checking no claim. Call this within a change."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        query = (
            "UPDATE runs SET last_seq = last_seq + ?, updated = ? WHERE id = ? RETURNING last_seq, position"
        )
        last, position = self.execute(query, len(facts), now, run)[0]
        for seq, fact in enumerate(facts, last - len(facts) + 1):
            self.execute("INSERT INTO events VALUES (?, ?, ?, ?)", run, seq, now, _json(fact))
            self._appended.append((run, seq, str(fact.__struct_config__.tag)))
            match fact:
                case StateChanged():
                    self._transition(run, fact)
                    if fact.state.ended:
                        query = "UPDATE runs SET ended = updated WHERE id = ? RETURNING output"
                        texts.add(self.execute, position, self.execute(query, run)[0][0], fact.detail)
                case RunCreated(prompt):
                    texts.add(self.execute, position, prompt)
                case Reported():
                    results.note_report(self, run, fact.fields)
                case CallFinished(result) if result.error == "denied":
                    self._count_denial(run)
                case CallStarted(effect=effect) if effect.leaves_traces:
                    placement.pin(self, run)
                case ApprovalRequested(approval):
                    self.execute(
                        "INSERT INTO approvals VALUES (?, ?, ?, 1)"
                        " ON CONFLICT (id) DO UPDATE SET pending = 1",
                        *(approval.id, run, seq),
                    )
                case SteerRequested() if self.stored_run(run).state.ended:
                    raise ConflictError("run_ended", f"Run {short(run)} has ended.")
                case ApprovalDecided(approval):
                    if not self.execute("SELECT 1 FROM approvals WHERE id = ? AND pending = 1", approval):
                        message = f"Approval {short(approval)} no longer waits for a verdict."
                        raise ConflictError("already_decided", message, f"See `retinue show {short(run)}`.")

    def _transition(self, run: str, change: StateChanged) -> None:
        state = State(self.execute("SELECT state FROM runs WHERE id = ?", run)[0][0])
        if change.state not in TRANSITIONS[state]:
            raise ConflictError(
                "wrong_state", f"Run {short(run)} is {state}, and cannot become {change.state}."
            )
        self.execute(
            "UPDATE runs SET state = ?, reason = ?, detail = ?, hold = ?, held_by = ? WHERE id = ?",
            *(change.state, change.reason, change.detail, change.hold and _json(change.hold)),
            *(change.hold.scope or None if change.hold and change.state is State.QUEUED else None, run),
        )
        if change.state is State.QUEUED:
            # A holder will requeue it in a moment, so Temporal is reminded only in case the holder dies.
            query = "UPDATE runs SET reminder = CASE WHEN holder IS NULL THEN 0 ELSE ? END WHERE id = ?"
            self.execute(query, time.time() + OWNER_SECONDS, run)
        if state is State.WAITING:
            self.execute("UPDATE approvals SET pending = 0 WHERE run = ? AND pending = 1", run)

    def _charge(self, run: str | None, usage: Usage) -> None:
        while run:
            spent, parent = self.execute("SELECT usage, parent FROM runs WHERE id = ?", run)[0]
            total = msgspec.json.decode(spent, type=Usage) + usage
            self.execute("UPDATE runs SET usage = ? WHERE id = ?", _json(total), run)
            # A parent's own clock runs while its child works.
            run, usage = parent, msgspec.structs.replace(usage, seconds=0.0)

    def _count_denial(self, run: str | None) -> None:
        while run:
            query = "UPDATE runs SET denied_calls = denied_calls + 1 WHERE id = ? RETURNING parent"
            run = self.execute(query, run)[0][0]

    def _require_no_conflict(self, run: Run) -> None:
        """Refuse a new run if its key is taken, its queue or inbox is full, or its conversation is busy."""
        if self.run_with_same_key(run):
            raise ConflictError("key_taken", f"A run with the key `{run.key}` exists.")
        waiting = "SELECT COUNT(*) FROM runs WHERE queued = 1 AND state = ?"
        if run.queued and self.execute(waiting, State.QUEUED)[0][0] >= QUEUED_RUNS:
            hint = "Let `retinue worker` take some, or cancel some."
            raise ConflictError(
                "queue_full", f"The queue holds {QUEUED_RUNS:,} runs, which is its limit.", hint
            )
        if run.member:
            require_room(self, run.member)
        query = "SELECT id, state FROM runs WHERE conversation = ? ORDER BY position DESC LIMIT 1"
        for latest, state in self.execute(query, run.conversation):
            if not State(state).ended:
                raise ConflictError(
                    "conversation_busy",
                    f"Run {short(latest)} of this conversation has not ended.",
                    f"Let it finish, or end it with `retinue cancel {short(latest)}`.",
                )

    def _insert_once(self, table: str, key: str, value: object) -> None:
        self.execute(f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO NOTHING", key, value)


def _require_readable(value: object, shape: Any) -> None:
    """Refuse a value that could not be decoded again, since its row would block the run.

    Nothing else checks the types of a Python caller's arguments.
    """
    try:
        msgspec.json.decode(_json(value), type=shape)
    except (TypeError, ValueError) as error:
        raise UsageError("bad_usage", f"An argument is not valid: {error}.") from error


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
