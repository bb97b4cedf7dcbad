"""Reading the ledger."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec.structs import replace

from retinue.core.errors import NotFoundError, RetinueError, StorageError, UsageError, extra_missing
from retinue.core.limits import CHANGE_POLL_SECONDS, QUEUED_RUNS
from retinue.core.runs.run import Reason, Run, State, short
from retinue.ledger.database import RESTORE_HINT
from retinue.ledger.sqlite import LEDGER_FILE, SQLite, storage_errors
from retinue.system.locks import probe

if TYPE_CHECKING:
    from retinue.core.permissions.approvals import Approval
    from retinue.core.runs.events import Event, Fact
    from retinue.core.runs.spec import RunSpec
    from retinue.ledger.artifacts import ArtifactFiles, ArtifactTable
    from retinue.ledger.database import Database

_Spec = TypeVar("_Spec", bound="RunSpec")
_EVENT_BATCH = 256
_RUNS = "SELECT *, (SELECT id FROM approvals WHERE run = runs.id AND pending = 1) AS approval FROM runs"


class LedgerReader:
    """A read-only view of the ledger. A ledger that does not exist yet reads as an empty one."""

    def __init__(self, folder: Path, address: str | None = None) -> None:
        """Use the ledger in `folder`, or the shared one on the PostgreSQL server at `address`."""
        self._folder = folder
        self.address = address
        self._database: Database | None = None

    @cached_property
    def host(self) -> str:
        """This host's name, or an empty string if the ledger is not shared."""
        return _host_name(self._folder) if self.address else ""

    @cached_property
    def artifacts(self) -> "ArtifactFiles | ArtifactTable":
        from retinue.ledger.artifacts import ArtifactFiles, ArtifactTable

        return ArtifactTable(self.execute) if self.address else ArtifactFiles(self._folder / "artifacts")

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def cursor(self) -> int:
        """Return the change cursor, a number that grows with every write."""
        return next((row[0] for row in self.execute("SELECT position FROM changes")), 0)

    async def wait_for_change(self, after: int, timeout: float, run: str | None = None) -> int:
        """Return the cursor once it has passed `after` or the time is up.

        With `run`, changes that add no event to that run may be ignored.
        """
        import asyncio

        if self.address:
            self._database = self._database or self._open()  # A wrong address must fail, and not wait.
            from retinue.ledger.notifications import listener_for

            return await listener_for(self.address).wait(after, timeout, run)
        deadline = time.monotonic() + timeout
        while (cursor := self.cursor()) <= after and time.monotonic() < deadline:
            await asyncio.sleep(CHANGE_POLL_SECONDS)
        return cursor

    def run(self, identifier: str) -> Run:
        """Return a run in its true state, which allows for a dead executor or a waiting child."""
        return self._observed(self.stored_run(identifier))

    def stored_run(self, identifier: str) -> Run:
        """Return a run as it was last written, whether or not its executor is still alive."""
        return _run(self._row_of(identifier, f"{_RUNS} WHERE id = ?"))

    def runs(self, workspace: str | None, limit: int) -> list[Run]:
        """Return the runs of one workspace or of all, newest first."""
        where, values = ("WHERE workspace = ?", [workspace]) if workspace else ("", [])
        rows = self.execute(f"{_RUNS} {where} ORDER BY position DESC LIMIT ?", *values, limit)
        return [self._observed(_run(row)) for row in rows]

    def page_of_runs(
        self, workspaces: Collection[str], limit: int, before: str | None = None, *, roots: bool = False
    ) -> list[Run]:
        """Return the workspaces' runs, newest first, starting after the one with the id `before`."""
        where = [f"workspace IN ({', '.join('?' * len(workspaces)) or 'NULL'})"]
        values = list(workspaces)
        if roots:
            where.append("parent IS NULL")
        if before:
            values.append(before)
            where.append("position < (SELECT position FROM runs WHERE id = ?)")
        query = f"{_RUNS} WHERE {' AND '.join(where)} ORDER BY position DESC LIMIT ?"
        rows = self.execute(query, *values, limit)
        return [self._observed(_run(row)) for row in rows]

    def waiting_runs(self) -> list[Run]:
        """Return the runs that wait, oldest first, including those whose process has died."""
        unended = "state IN ('queued', 'running', 'waiting') AND NOT (queued = 1 AND state = 'queued')"
        return [run for run in map(self._observed, self.runs_where(unended)) if run.state is State.WAITING]

    def runs_under_way(self) -> list[Run]:
        """Return the runs that a process on this host is executing."""
        unended = self.runs_where("state IN ('queued', 'running', 'waiting') AND member IS NULL")
        return [run for run in unended if self.is_owned(run.id) and not self.other_holder(run.id)]

    def problems(self) -> list[str]:
        """Check the whole ledger for damage, and return a sentence for each problem."""
        faults = self.record_problems()
        return faults or list(filter(None, map(self._artifact_problem, self.artifact_names())))

    def record_problems(self) -> list[str]:
        """Check all but the artifacts for damage, and return a sentence for each problem."""
        from retinue.ledger.integrity import unreadable_records

        self._database = self._database or self._open()
        if not self._database:
            return (
                [f"{self._folder / LEDGER_FILE} is empty."] if (self._folder / LEDGER_FILE).exists() else []
            )
        return self._database.problems() or list(unreadable_records(self._database, _run))

    def artifact_names(self) -> list[str]:
        """Return the digests of the artifacts that runs refer to."""
        return [row[0] for row in self.execute("SELECT DISTINCT digest FROM artifacts ORDER BY digest")]

    def _artifact_problem(self, name: str) -> str | None:
        try:
            self.artifact(name)
        except StorageError as error:
            # It may have been pruned meanwhile.
            return error.message if self.execute("SELECT 1 FROM artifacts WHERE digest = ?", name) else None
        return None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Make every read in the block see the same moment. No writer has to wait."""
        self._database = self._database or self._open()
        with self._database.frozen() if self._database else nullcontext():
            yield

    def artifact(self, name: str) -> bytes:
        """Return an artifact's content, after checking it against its digest."""
        from retinue.core.digests import digest

        try:
            content = self.artifacts.read(name)
        except StorageError as error:
            if isinstance(error.__cause__, FileNotFoundError):
                message = f"{self.artifacts.location(name)} is missing."
                raise StorageError("artifact_damaged", message, RESTORE_HINT) from None
            raise
        if digest(content) != name:
            message = f"{self.artifacts.location(name)} is damaged."
            raise StorageError("artifact_damaged", message, RESTORE_HINT)
        return content

    def last_seqs(self, runs: Collection[str]) -> dict[str, int]:
        """Return the number of each run's latest event."""
        query = f"SELECT id, last_seq FROM runs WHERE id IN ({', '.join('?' * len(runs)) or 'NULL'})"
        return dict(map(tuple, self.execute(query, *runs)))

    def find_run(self, reference: str, workspace: str) -> Run:
        """Find a run by a unique prefix of its id. `last` is the workspace's newest that is not a child."""
        if reference == "last":
            query = (
                "SELECT id FROM runs WHERE workspace = ? AND parent IS NULL ORDER BY position DESC LIMIT 1"
            )
            found = [row[0] for row in self.execute(query, workspace)]
        else:
            found = self._starting_with("runs", reference)
        return self.run(_only(found, "run", reference))

    def runs_where(self, condition: str, *values: object) -> list[Run]:
        """Return the stored runs that match an SQL condition, oldest first. Only the ledger may call this."""
        return [_run(row) for row in self.execute(f"{_RUNS} WHERE {condition} ORDER BY position", *values)]

    def runs_of_kind(self, kind: str, workspace: str) -> list[Run]:
        """Return a workspace's runs of one kind, oldest first."""
        return [self._observed(run) for run in self.runs_where("kind = ? AND workspace = ?", kind, workspace)]

    def children(self, run: str) -> list[Run]:
        """Return a run's children, oldest first."""
        rows = self.execute(f"{_RUNS} WHERE parent = ? ORDER BY position", run)
        return [self._observed(_run(row)) for row in rows]

    def due_runs(self, limit: int, *, running: bool, movable: Collection[str] = ()) -> list[str]:
        """Return the ids of the queued runs that are due on this host, oldest first.

        Runs of the providers in `movable` that are pinned to no host count too. With `running`, all the runs
        that are marked as running come first, since their worker may have died.
        """
        anywhere = " OR host IS NULL AND provider = ?" * len(movable)
        where = f"queued = 1 AND (host = ?{anywhere}) AND due <= ? AND state = ?"
        query = f"SELECT id FROM runs WHERE {where} ORDER BY position LIMIT ?"
        values = (self.host, *movable, time.time())
        rows = self.execute(query, *values, State.RUNNING, QUEUED_RUNS) if running else []
        return [row[0] for row in rows + self.execute(query, *values, State.QUEUED, limit)]

    def request_of(self, run: str) -> str:
        """Return the digest of the request that the run was submitted with."""
        return str(self.execute("SELECT request FROM runs WHERE id = ?", run)[0][0])

    def has_run(self, run: str) -> bool:
        """Return whether the ledger has a run with this id."""
        return bool(self.execute("SELECT 1 FROM runs WHERE id = ?", run))

    def last_seq(self, run: str) -> int:
        return int(self._row_of(run, "SELECT last_seq FROM runs WHERE id = ?")[0])

    def restored_from(self, run: str) -> str | None:
        """Return the time of the backup that a run was restored from, until a person has reconciled it."""
        return next((row[0] for row in self.execute("SELECT restored FROM runs WHERE id = ?", run)), None)

    def _row_of(self, run: str, query: str) -> Any:
        for row in self.execute(query, run):
            return row
        message = f"Run {short(run)} is no longer in the ledger."
        raise NotFoundError("run_not_found", message, "It was pruned, or an earlier backup was restored.")

    def run_with_key(self, workspace: str, key: str) -> Run | None:
        rows = self.execute("SELECT id FROM runs WHERE workspace = ? AND key = ?", workspace, key)
        return self.run(rows[0][0]) if rows else None

    def run_with_same_key(self, run: Run) -> Run | None:
        """Return the stored run of the same workspace that has this run's key.

        For a cluster's run, every clone of the repository counts as the same workspace.
        """

        def is_in_another_clone(other: Run) -> bool:
            ours, theirs = run.worktree, other.worktree
            return bool(
                run.url and ours and theirs and (ours.url, ours.prefix) == (theirs.url, theirs.prefix)
            )

        found = self.runs_where("key = ?", run.key) if run.key is not None else []
        return next(
            (one for one in found if one.workspace == run.workspace or is_in_another_clone(one)), None
        )

    def unended_with_request(self, workspace: str, request: str) -> Run | None:
        query = "SELECT id FROM runs WHERE workspace = ? AND request = ? AND state IN (?, ?, ?) LIMIT 1"
        rows = self.execute(query, workspace, request, *(state.value for state in State if not state.ended))
        return self.run(rows[0][0]) if rows else None

    def is_owned(self, run: str) -> bool:
        """Return whether a process, on this host or another, has claimed the run."""
        with self._unowned(run) as is_unowned:
            return not is_unowned

    def other_holder(self, run: str) -> str | None:
        """Return the other host that has claimed the run, if any. That host may have died since."""
        if not self.address:
            return None
        rows = self.execute("SELECT holder FROM runs WHERE id = ? AND holder != ?", run, self.host)
        return rows[0][0] if rows else None

    def is_elsewhere(self, run: Run) -> bool:
        """Return whether the run is pinned to another host."""
        return run.host not in (None, self.host)

    def workspace_root(self, workspace: str) -> Path:
        return _path(self.execute("SELECT root FROM workspaces WHERE id = ?", workspace)[0][0])

    def workspaces(self) -> dict[str, Path]:
        return {
            identifier: _path(root) for identifier, root in self.execute("SELECT id, root FROM workspaces")
        }

    def spec(self, run: str) -> "RunSpec":
        from retinue.core.runs.spec import RunSpec

        return self.spec_as(RunSpec, run)

    def spec_as(self, spec_type: type[_Spec], run: str) -> _Spec:
        """Return a run's spec as the subclass of `RunSpec` that its kind stored."""
        rows = self.execute("SELECT body FROM mandates JOIN runs ON mandate = digest WHERE id = ?", run)
        return msgspec.json.decode(rows[0][0], type=spec_type)

    def events(self, run: str, after: int = 0) -> Iterator["Event"]:
        """Yield a run's events after number `after`."""
        from retinue.core.runs.events import Event

        query = "SELECT seq, at, fact FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?"
        while True:
            rows = self.execute(query, run, after, _EVENT_BATCH)
            for seq, at, fact in rows:
                try:
                    event = Event(run, seq, datetime.fromisoformat(at), _fact_decoder().decode(fact))
                except (ValueError, TypeError) as error:
                    message = f"Event {seq} of run {short(run)} is damaged."
                    # A `StorageError` would hold the whole queue, and only this run is affected.
                    raise RetinueError("ledger_damaged", message, RESTORE_HINT) from error
                yield event
            if len(rows) < _EVENT_BATCH:
                return
            after = rows[-1][0]

    def conversation(self, conversation: str) -> Iterator["Event"]:
        """Yield the events of all of a conversation's runs, oldest first."""
        for (run,) in self.execute(
            "SELECT id FROM runs WHERE conversation = ? ORDER BY position", conversation
        ):
            yield from self.events(run)

    def runs_of_conversation(self, conversation: str) -> list[Run]:
        """Return a conversation's runs, oldest first."""
        return [self._observed(run) for run in self.runs_where("conversation = ?", conversation)]

    def approvals(self, workspace: str | None) -> list["Approval"]:
        """Return the approvals that wait for a verdict, newest first."""
        rows = self.execute(
            "SELECT approvals.id, workspace FROM approvals JOIN runs ON run = runs.id"
            " WHERE pending = 1 ORDER BY updated DESC"
        )
        return [
            self._approval(identifier)
            for identifier, its_workspace in rows
            if workspace in (None, its_workspace)
        ]

    def find_approval(self, reference: str, workspace: str) -> "Approval":
        """Find an approval by a unique prefix of its id or its run's. `last` is the workspace's newest."""
        if reference == "last":
            found = [approval.id for approval in self.approvals(workspace)[:1]]
        else:
            runs = map(self.run, self._starting_with("runs", reference))
            of_runs = [run.approval for run in runs if run.approval]
            found = self._starting_with("approvals", reference) + of_runs
        return self._approval(_only(found, "approval", reference))

    def _approval(self, identifier: str) -> "Approval":
        query = "SELECT fact FROM approvals JOIN events USING (run, seq) WHERE id = ?"
        requested: Any = _fact_decoder().decode(self.execute(query, identifier)[0][0])
        approval: Approval = requested.approval
        return approval

    def _starting_with(self, table: str, prefix: str) -> list[str]:
        prefix = prefix.lower()
        if not re.fullmatch("[0-9a-f]+", prefix):
            return []
        rows = self.execute(f"SELECT id FROM {table} WHERE id >= ? AND id < ? LIMIT 2", prefix, prefix + "g")
        return [row[0] for row in rows]

    def _observed(self, run: Run) -> Run:
        """Correct a stored run's state for what its executor could not record.

        A run waits when one of its descendants does, and is interrupted if its executor has died.
        """
        if run.member:  # A request to a member has no executor.
            return run
        awaits_child = run.reason is Reason.APPROVAL and not run.approval
        if run.state is State.RUNNING or awaits_child:
            for child in self.children(run.id):
                if child.approval:
                    waiting = replace(run, state=State.WAITING, reason=Reason.APPROVAL)
                    return replace(waiting, approval=child.approval, detail=f"{child.agent}: {child.detail}")
        if awaits_child:
            if self.is_owned(run.id):
                return run
            return replace(run, reason=Reason.INTERRUPTED, detail="Its child no longer waits for approval.")
        if not run.state.active or (run.queued and run.state is State.QUEUED):
            return run
        with self._unowned(run.id) as is_unowned:
            if not is_unowned:
                return run
            run = self.stored_run(run.id)  # Its executor may have finished since it was read.
            if not run.state.active or self.other_holder(run.id):
                return run
        if run.queued:
            return replace(run, state=State.QUEUED, detail="Its worker died. Another will continue it.")
        return replace(run, state=State.WAITING, reason=Reason.INTERRUPTED, detail="Its process died.")

    @contextmanager
    def _unowned(self, run: str) -> Iterator[bool]:
        """Yield whether the run is unclaimed. No process on this host can claim it during the block."""
        with probe(self.lock_path(run)) as is_free:
            yield is_free and not self.other_holder(run)

    def lock_path(self, run: str) -> Path:
        return self._folder / "locks" / run

    def execute(self, query: str, *values: object) -> list[Any]:
        """Run any SQL statement and return its rows. Only the ledger's own modules contain SQL."""
        self._database = self._database or self._open()
        return self._database.execute(query, *values) if self._database else []

    def _open(self) -> "Database | None":
        return open_shared(self.address) if self.address else SQLite.for_reading(self._folder / LEDGER_FILE)


def open_shared(address: str) -> "Database":
    """Connect to a ledger on PostgreSQL."""
    try:
        from retinue.ledger.postgresql import PostgreSQL
    except ImportError as error:
        raise extra_missing("cluster", "A ledger on PostgreSQL", error) from None
    return PostgreSQL(address)


def _host_name(folder: Path) -> str:
    """Return the state folder's host name, and create it on first use.

    It lasts as long as the folder's locks and worktrees do, even if the machine is renamed.
    """
    link = folder / "host"
    with storage_errors(link):
        if not link.is_symlink():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            machine = re.sub(r"[^a-z0-9-]", "", os.uname().nodename.lower().partition(".")[0])[:32]
            # Creating a symlink is atomic, so only one of several processes succeeds.
            with suppress(FileExistsError):
                link.symlink_to(f"{machine or 'host'}-{os.urandom(4).hex()}")
        return os.readlink(link)


@cache
def _fact_decoder() -> "msgspec.json.Decoder[Fact]":
    from retinue.core.runs.events import Fact

    return msgspec.json.Decoder(Fact)


def _run(row: Any) -> Run:
    nested = {name: msgspec.json.decode(row[name] or "null") for name in ("usage", "worktree", "hold")}
    return msgspec.convert({**row, **nested, "queued": bool(row["queued"]), "host": row["host"] or None}, Run)


def _path(quoted: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(quoted)))


def _only(found: list[str], noun: str, reference: str) -> str:
    if not found:
        raise NotFoundError(
            f"{noun}_not_found", f"No {noun} matches `{reference}`.", f"See `retinue {noun}s`."
        )
    if len(found) > 1:
        raise UsageError("ambiguous_id", f"Several {noun}s match `{reference}`.", "Give more of the id.")
    return found[0]
