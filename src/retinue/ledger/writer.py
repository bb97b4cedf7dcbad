"""Changes to the ledger. Each is one transaction, in which events and the state they describe go together."""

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
    CallStarted,
    Fact,
    StateChanged,
    SteerRequested,
)
from retinue.core.runs.run import TRANSITIONS, Run, State, short
from retinue.core.runs.usage import Usage
from retinue.ledger import placement
from retinue.ledger.claims import Claim, Claims
from retinue.ledger.database import Database
from retinue.ledger.reader import LedgerReader, open_shared
from retinue.ledger.sqlite import LEDGER_FILE, SQLite
from retinue.ledger.team import require_room

if TYPE_CHECKING:
    from retinue.core.runs.spec import RunSpec

Listener: TypeAlias = Callable[[int, Sequence[tuple[str, int, str]]], None]
"""After a commit with events, it gets the change's position, and each event's run, number and type."""


class Ledger(LedgerReader):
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
    ) -> Claim:
        """Commit a new run, owned from its first moment. A child is made `under` its parent's claim."""
        _require_readable(spec, type(spec))
        lock = self.claims.lock(run.id)
        assert lock, "nobody else knows this id"
        frozen, named = digest_of(spec), {digest(content): content for content in artifacts}
        try:
            for name, content in named.items():
                self.artifacts.write(name, content)
            with self.change():
                if under:
                    self.claims.require(under)
                self._refuse_rivals(run)
                self.add_workspace(run.workspace, root)
                self._insert_once("mandates", frozen, _json(spec))
                row = msgspec.to_builtins(run)
                del row["approval"]
                row |= {"usage": _json(run.usage), "mandate": frozen, "position": self.cursor() + 1}
                row |= {"epoch": 1, "last_seq": 0, "request": request, "due": 0}
                row |= {"queued": int(run.queued), "worktree": _json(run.worktree)}
                row["host"] = placement.first_host(self, run, row["worktree"])
                row["holder"] = None if run.queued else self.host or None
                marks = ", ".join("?" * len(row))
                self.select(f"INSERT INTO runs ({', '.join(row)}) VALUES ({marks})", *row.values())
                self.append(run.id, *facts)
                for name, content in named.items():
                    self._link_artifact(name, run.id, len(content))
                    self.artifacts.write(name, content)  # only if it was pruned a moment ago
        except BaseException:
            lock.release()
            raise
        return self.claims.held(run.id, 1, lock)

    def requeue(
        self, claim: Claim, delay: float = 0, detail: str | None = None, after: Sequence[Fact] = ()
    ) -> None:
        """Its owner's last write. `after` goes with it, or a crash between would leave the run parked."""
        with self.change():
            self.claims.require(claim)
            if after:
                self.append(claim.run, *after)
            if self.stored_run(claim.run).state is State.WAITING:
                self.append(claim.run, StateChanged(State.QUEUED, detail=detail))
            query = "UPDATE runs SET due = ?, reminder = 0, holder = NULL WHERE id = ?"
            self.select(query, time.time() + delay if delay else 0, claim.run)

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
        """Write as the run's owner. It touches only its own tree, so other owners need not wait."""
        with self.change(durable=durable, alone=False):
            self.claims.require(claim)
            self.append(claim.run, *facts)
            if usage:
                self._charge(claim.run, usage)
            if output is not None:
                self.select("UPDATE runs SET output = ? WHERE id = ?", output, claim.run)

    def bind(self, claim: Claim, binding: Binding) -> None:
        """Tie the run's conversation to a session. It is durable with the next durable write."""
        with self.change(durable=False):
            self.claims.require(claim)
            self.select(
                "INSERT INTO bindings SELECT conversation, ?, ? FROM runs WHERE id = ?"
                " ON CONFLICT (conversation) DO UPDATE SET session = excluded.session",
                *(binding.provider, binding.reveal(binding.provider), claim.run),
            )
            placement.pin(self, claim.run)

    def binding(self, conversation: str) -> Binding | None:
        rows = self.select("SELECT provider, session FROM bindings WHERE conversation = ?", conversation)
        return Binding(*rows[0]) if rows else None

    def post(self, run: str, *facts: Fact) -> None:
        """Write what a person decided, whoever owns the run."""
        _require_readable(facts, list[Fact])
        with self.change():
            self.append(run, *facts)

    def store_artifact(self, content: bytes, run: str) -> str:
        """The content is durable before an event mentions it, and never changes. Its row stops pruning."""
        name = digest(content)
        with self.change(durable=False):
            self._link_artifact(name, run, len(content))
        self.artifacts.write(name, content)
        return name

    def _link_artifact(self, name: str, run: str, size: int) -> None:
        self.select("INSERT INTO artifacts VALUES (?, ?, ?) ON CONFLICT DO NOTHING", name, run, size)

    @contextmanager
    def change(self, *, durable: bool = True, waits: bool = True, alone: bool = True) -> Iterator[None]:
        """Unless it `waits`, another writer makes it a `StorageError` at once."""
        database = self._database = self._database or self._open()
        with database.transaction(durable=durable, waits=waits, alone=alone):
            self._appended = []
            yield
            position = database.commit({run for run, _, _ in self._appended})
        if self._appended and self._listener:
            self._listener(position, self._appended)

    def frozen(self) -> AbstractContextManager[None]:
        """Nobody writes meanwhile."""
        self._database = self._database or self._open()
        return self._database.transaction()

    def append(self, run: str, *facts: Fact) -> None:
        """Within a change. It checks no claim."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        query = "UPDATE runs SET last_seq = last_seq + ?, updated = ? WHERE id = ? RETURNING last_seq"
        last = self.select(query, len(facts), now, run)[0][0]
        for seq, fact in enumerate(facts, last - len(facts) + 1):
            self.select("INSERT INTO events VALUES (?, ?, ?, ?)", run, seq, now, _json(fact))
            self._appended.append((run, seq, str(fact.__struct_config__.tag)))
            match fact:
                case StateChanged():
                    self._move(run, fact)
                case CallStarted(effect=effect) if effect.leaves_traces:
                    placement.pin(self, run)
                case ApprovalRequested(approval):
                    self.select(
                        "INSERT INTO approvals VALUES (?, ?, ?, 1)"
                        " ON CONFLICT (id) DO UPDATE SET pending = 1",
                        *(approval.id, run, seq),
                    )
                case SteerRequested() if self.stored_run(run).state.ended:
                    raise ConflictError("run_ended", f"Run {short(run)} has ended.")
                case ApprovalDecided(approval):
                    if not self.select("SELECT 1 FROM approvals WHERE id = ? AND pending = 1", approval):
                        message = f"Approval {short(approval)} no longer waits for a verdict."
                        raise ConflictError("already_decided", message, f"See `retinue show {short(run)}`.")

    def _move(self, run: str, change: StateChanged) -> None:
        state = State(self.select("SELECT state FROM runs WHERE id = ?", run)[0][0])
        if change.state not in TRANSITIONS[state]:
            raise ConflictError(
                "wrong_state", f"Run {short(run)} is {state}, and cannot become {change.state}."
            )
        self.select(
            "UPDATE runs SET state = ?, reason = ?, detail = ? WHERE id = ?",
            *(change.state, change.reason, change.detail, run),
        )
        if change.state is State.QUEUED:
            # Whoever holds it will requeue it in a moment, and that is left to them unless they die.
            query = "UPDATE runs SET reminder = CASE WHEN holder IS NULL THEN 0 ELSE ? END WHERE id = ?"
            self.select(query, time.time() + OWNER_SECONDS, run)
        if state is State.WAITING:
            self.select("UPDATE approvals SET pending = 0 WHERE run = ? AND pending = 1", run)

    def _charge(self, run: str | None, usage: Usage) -> None:
        while run:
            spent, parent = self.select("SELECT usage, parent FROM runs WHERE id = ?", run)[0]
            total = msgspec.json.decode(spent, type=Usage) + usage
            self.select("UPDATE runs SET usage = ? WHERE id = ?", _json(total), run)
            # A parent's own clock runs while its child works.
            run, usage = parent, msgspec.structs.replace(usage, seconds=0.0)

    def _refuse_rivals(self, run: Run) -> None:
        if self.rival_for_key(run):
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
        for latest, state in self.select(query, run.conversation):
            if not State(state).ended:
                raise ConflictError(
                    "conversation_busy",
                    f"Run {short(latest)} of this conversation has not ended.",
                    f"Let it finish, or end it with `retinue cancel {short(latest)}`.",
                )

    def _insert_once(self, table: str, key: str, value: object) -> None:
        self.select(f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT DO NOTHING", key, value)


def _require_readable(value: object, shape: Any) -> None:
    """Python callers are not held to the types, and a row that cannot be read back would block its run."""
    try:
        msgspec.json.decode(_json(value), type=shape)
    except (TypeError, ValueError) as error:
        raise UsageError("bad_usage", f"An argument is not valid: {error}.") from error


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
