"""One working tree: scanning it, and turning what differs into events."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence

from retinue.core.runs.events import Fact, SnapshotTaken
from retinue.sandbox.scope import SandboxScope
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.snapshots import limits
from retinue.services.snapshots.baseline import Entry, Omission, OpenCall, TreeBaseline
from retinue.services.snapshots.changes import PathChange, PathVersion, SnapshotWriter, file_events
from retinue.services.snapshots.omissions import Omissions
from retinue.services.snapshots.repository import GitObjects
from retinue.services.snapshots.scanner import EntryChange, Scanner
from retinue.system.folder_watch import FolderWatch

_MISSED_BEATS = 3


class TrackedTree:
    def __init__(self, app: AppContext, scope: SandboxScope, watch: FolderWatch | None = None) -> None:
        self._app = app
        self._watch = watch
        self._git = GitObjects(scope)
        self.baseline = TreeBaseline(app, scope.root)
        self.omissions = Omissions(scope.root, scope.private, self._git)

    def lock(self, seconds: float = 0) -> bool:
        """Take the turn, and first record what the calls of a process that has died had changed."""
        if not self.baseline.lock(seconds):
            return False
        try:
            if open_calls := self.baseline.header.open_calls:
                for call, seq in sorted(open_calls, key=lambda each: each[0].paths is None):
                    self._recover(call, seq)
                self.baseline.commit([])
        except BaseException:
            self.baseline.unlock()
            raise
        return True

    def recover(self) -> None:
        """Do only that, unless another process has the turn and so has done it."""
        if self.baseline.path.exists() and os.path.isdir(self.omissions.root) and self.lock():
            self.baseline.close()
            self.baseline.unlock()

    def scanner(self, *, is_after: bool) -> Scanner:
        return Scanner(self.baseline, self._git, self.omissions, self._watch, is_after=is_after)

    def scan(self, paths: Sequence[bytes] | None, *, trusts_watch: bool = False) -> Scanner:
        """Scan after a call."""
        scanner = self.scanner(is_after=True)
        for _ in scanner.scan(paths, trusts_watch=trusts_watch):
            pass
        return scanner

    def events(self, run: str, call: str, differences: Sequence[EntryChange], until: float = 0) -> list[Fact]:
        """Store the differences for a run, and return their events. Any after `until` is in doubt."""
        if not differences:
            return []
        writer = SnapshotWriter(self._app, run)

        def version(path: bytes, entry: Entry | None, from_git: dict[bytes, bytes]) -> PathVersion | None:
            if not entry or entry.omitted is Omission.CACHE:
                return None
            if entry.omitted:
                return PathVersion(entry.mode, size=entry.size, omitted=entry.omitted.name)
            if not entry.blob:
                return PathVersion(entry.mode)
            content = from_git.get(entry.blob) if entry.in_git else self.baseline.content(path, entry)
            if content is None:
                return PathVersion(entry.mode, size=entry.size, omitted=Omission.LOST.name)
            return writer.version(path, entry.mode, content, is_secret=self.baseline.is_secret(path))

        changes = []
        for batch in _batches(sorted(differences, key=lambda each: each.path)):
            entries = (entry for each in batch for entry in (each.before, each.after) if entry)
            from_git = self._git.contents(list({entry.blob for entry in entries if entry.in_git}))
            for path, before, after in batch:
                change = PathChange(path, version(path, before, from_git), version(path, after, from_git))
                is_late = until and after and abs(after.changed) > until * 1e9
                if is_late and after and not (before and stat.S_ISDIR(after.mode)):
                    change = PathChange(
                        path, change.before, PathVersion(after.mode, omitted=Omission.UNCERTAIN.name)
                    )
                changes.append(change)
        return [*file_events(call, changes), writer.finish(call, changes)]

    def record_omitted(
        self, journal: Journal, folders: Iterable[bytes], since: int, spared: Iterable[bytes] = ()
    ) -> None:
        """Name those of the ignored folders that have changed since a time. This needs no turn."""
        entry, spared = (
            Entry(0, 0, stat.S_IFDIR, 0, omitted=Omission.IGNORED),
            {*spared, *self.omissions.named},
        )
        changed = (folder for folder in folders if self.omissions.has_changed(folder, since, spared))
        if facts := self.events(journal.run.id, "", [EntryChange(each, entry, entry) for each in changed]):
            journal.record(*facts)

    def _recover(self, call: OpenCall, seq: int) -> None:
        ledger = self._app.ledger
        differences = self.scan(call.paths).differences
        # The process may have died between recording the changes and committing the baseline.
        if ledger.has_run(call.run) and not any(
            isinstance(event.fact, SnapshotTaken) and event.fact.call == call.call
            for event in ledger.events(call.run, seq)
        ):
            until = self.baseline.header.alive_at + _MISSED_BEATS * limits.HEARTBEAT_SECONDS
            if facts := self.events(call.run, call.call, differences, until):
                ledger.post(call.run, *facts)


def _batches(differences: Sequence[EntryChange]) -> Iterator[list[EntryChange]]:
    batch, size = [], 0
    for difference in differences:
        batch.append(difference)
        size += difference.before.size if difference.before else 0
        if size > limits.BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
