"""Taking snapshots around the calls of a run and its children, which hold the checkout's turn meanwhile."""

import asyncio
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.core.runs.events import Noted
from retinue.core.runs.run import Reason, Stop
from retinue.sandbox.scope import SandboxScope
from retinue.services.context.journal import WAITING_FOR_TURN, Journal
from retinue.services.snapshots import limits
from retinue.services.snapshots.baseline import OpenCall
from retinue.services.snapshots.scanner import EntryChange
from retinue.services.snapshots.tree import TrackedTree
from retinue.system.folder_watch import FolderWatch
from retinue.tools.text import list_names


class ChangeTracker:
    """One tree of runs has one, since a command may wait for a child that changes files too."""

    def __init__(self, journal: Journal, scope: SandboxScope) -> None:
        """`journal` is that of the run at the top."""
        self._journal = journal
        self._watch = FolderWatch()
        self._tree = TrackedTree(journal.app, scope, self._watch)
        self._baseline = self._tree.baseline
        self._open: dict[OpenCall, Journal] = {}
        self._beginning = asyncio.Lock()
        self._heartbeat: asyncio.TimerHandle | None = None
        self._first_scan = 0
        """When the first call that could change anything began, in nanoseconds."""
        self._spared: set[bytes] = set()
        self._omitted_folders: dict[bytes, None] = {}
        self._unexplained: dict[bytes, None] = {}

    async def begin(self, journal: Journal, call: str, paths: Sequence[str] | None) -> bool:
        """Take the turn, and a snapshot of these files or of all. Return whether other runs were at work."""
        opened = OpenCall(journal.run.id, call, None if paths is None else tuple(map(os.fsencode, paths)))
        async with self._beginning:
            was_busy = not self._baseline.is_locked and await self._take_turn(journal)
            try:
                for other in self._distinct_calls():
                    self._capture(self._open[other], other.call, other.paths)
                await self._scan_before(opened.paths)
                self._open[opened] = journal
                self._commit()
            except BaseException:
                self._open.pop(opened, None)
                self._release_if_idle()
                raise
        return was_busy

    def spare(self, folders: Iterable[str]) -> None:
        """Report no unexplained change in these folders, where a tool records its own."""
        self._spared.update(map(os.fsencode, folders))

    def capture(self, journal: Journal, call: str) -> None:
        """Give a call that came without warning whatever has changed under a call that is open."""
        if any(each.paths is None for each in self._open):
            self._capture(journal, call, None)
            self._commit()

    def end(self, journal: Journal, call: str | None = None) -> None:
        """Record what one of a run's calls has changed, or all of them, and pass the turn on."""
        for opened in [
            each for each in self._open if each.run == journal.run.id and call in (None, each.call)
        ]:
            try:
                self._capture(journal, opened.call, opened.paths)
                del self._open[opened]
                self._commit()
            except BaseException:  # The baseline still has the call as open, so the next turn recovers it.
                self._open.clear()
                raise
            finally:
                self._release_if_idle()

    def close(self) -> None:
        """Name what has changed in ignored folders, and outside any call."""
        journal = self._journal
        try:
            if self._first_scan and self._tree.lock():
                self._note_unexplained(self._tree.scan(None, trusts_watch=True).differences)
                self._baseline.commit([])
            if self._first_scan:
                self._tree.record_omitted(journal, self._omitted_folders, self._first_scan, self._spared)
        except RetinueError as error:
            journal.record(Noted(f"What else it has changed is not known. {error.message}"))
        finally:
            self._watch.close()
            self._baseline.close()
            self._baseline.unlock()
        if self._unexplained:
            names = list_names([os.fsdecode(path) for path in self._unexplained])
            journal.record(
                Noted(f"These changed between its calls, so `undo` takes them for yours: {names}.")
            )

    async def _take_turn(self, journal: Journal) -> bool:
        if self._tree.lock():
            return self._baseline.is_stale
        note = asyncio.get_running_loop().call_later(
            limits.QUIET_WAIT_SECONDS, journal.record, WAITING_FOR_TURN
        )
        try:
            with journal.clock.paused():
                async with asyncio.timeout(limits.TURN_SECONDS):
                    await self._baseline.wait_for_turn()
        except TimeoutError:
            raise Stop(Reason.INTERRUPTED, "Other runs have kept this folder busy for too long.") from None
        finally:
            note.cancel()
        return self._tree.lock()

    async def _scan_before(self, paths: Sequence[bytes] | None) -> None:
        if paths is None and any(each.paths is None for each in self._open):
            return  # That call has just been given everything.
        scanner, pause_at = self._tree.scanner(is_after=False), time.monotonic() + limits.SLICE_SECONDS
        with closing(scanner.scan(paths, trusts_watch=not self._baseline.is_stale)) as steps:
            for _ in steps:
                # An open call could end meanwhile, and start a scan of its own.
                if not self._open and time.monotonic() > pause_at:
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + limits.SLICE_SECONDS
        if self._first_scan:
            self._note_unexplained(each for each in scanner.differences if paths is None)
        elif paths is None:
            self._first_scan = _file_time(self._baseline.path)
            self._tree.omissions.is_settled = True

    def _capture(self, journal: Journal, call: str, paths: Sequence[bytes] | None) -> None:
        scanner = self._tree.scan(paths)
        self._omitted_folders.update(dict.fromkeys(scanner.omitted_folders))
        if facts := self._tree.events(journal.run.id, call, scanner.differences):
            journal.record(*facts)

    def _distinct_calls(self) -> list[OpenCall]:
        """Return the open calls that name their files, and the first of the others, whose scan covers all."""
        unlimited = [each for each in self._open if each.paths is None]
        return [each for each in self._open if each.paths is not None] + unlimited[:1]

    def _commit(self) -> None:
        self._baseline.commit([(each, self._open[each].last_seq) for each in self._distinct_calls()])
        if self._open and not self._heartbeat:
            self._beat_later()

    def _beat_later(self) -> None:
        def beat() -> None:
            self._baseline.beat()
            self._beat_later()

        self._heartbeat = asyncio.get_running_loop().call_later(limits.HEARTBEAT_SECONDS, beat)

    def _release_if_idle(self) -> None:
        if not self._open:
            if self._heartbeat:
                self._heartbeat.cancel()
                self._heartbeat = None
            self._baseline.unlock()

    def _note_unexplained(self, differences: Iterable[EntryChange]) -> None:
        spared = tuple(folder + b"/" for folder in self._spared)
        for path, before, after in differences:
            entries = [entry for entry in (before, after) if entry]
            if all(entry.blob for entry in entries) and not path.startswith(spared):
                self._unexplained[path] = None


def _file_time(path: Path) -> int:
    """Return the time by the coarser clock that files get theirs from, by touching one."""
    path.touch()
    return path.stat().st_ctime_ns
