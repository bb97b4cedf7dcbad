"""Which calls may change the working tree, and so get a turn and a snapshot."""

import os
import time
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

from retinue.core.permissions.effects import SEND, Capability, Effect
from retinue.core.permissions.policy import Decision
from retinue.core.ports.tools import GENERATE, Action, ToolError
from retinue.core.runs.events import CallStarted, StateChanged
from retinue.core.runs.run import State
from retinue.services.context.journal import CLEAN_STEP, STEP, Journal
from retinue.services.context.sandboxes import scope_of

if TYPE_CHECKING:
    from retinue.services.snapshots.tracker import ChangeTracker

_WHOLE_TURN = "turn:"
# A program may read the file that it is about to replace this long before it asks.
_READ_AHEAD_SECONDS = 1.0
# The clock that files get their times from is up to this many nanoseconds behind.
_FILE_CLOCK_LAG = 10**7


class CallSnapshots:
    """The snapshots of one tree of runs. A tree that only reads imports no more than this."""

    def __init__(self, journal: Journal) -> None:
        """`journal` is that of the run at the top."""
        self._journal = journal
        self._is_used = False

    async def before(self, journal: Journal, call: str, action: Action) -> None:
        """Wait for the turn and take a snapshot, if the call may change files."""
        effect, start = action.effect, time.time()
        if call.startswith(STEP + CLEAN_STEP):
            return
        if effect.tool == SEND:
            if not journal.app.providers[journal.run.provider].capabilities.asks and _can_write(journal):
                await self._tracker.begin(journal, _WHOLE_TURN, None)
        elif _may_change_anything(journal, action):
            await self._tracker.begin(journal, call, None)
        elif (paths := _written_paths(effect)) and effect.tool == GENERATE:  # It records its own changes.
            self._tracker.spare(paths)
            await self._tracker.begin(journal, call, ())
        elif paths and await self._tracker.begin(journal, call, paths) and not action.perform:
            files = (file for path in paths if (file := journal.root / path).exists())
            if any(file.stat().st_ctime > start - _READ_AHEAD_SECONDS for file in files):
                raise ToolError("changed", "Not done: another run has just changed that file. Read it again.")

    async def before_step(self, journal: Journal, step: str) -> None:
        await self._tracker.begin(journal, step, None)

    def after(self, journal: Journal, call: str) -> None:
        if self._is_used:
            self._tracker.end(journal, call)

    def after_unasked(self, journal: Journal, call: str) -> None:
        if self._is_used:
            self._tracker.capture(journal, call)

    def close(self, journal: Journal) -> None:
        """End a run's open calls, once its processes are gone."""
        if self._is_used:
            try:
                self._tracker.end(journal)
            finally:
                if journal is self._journal:
                    self._tracker.close()

    @cached_property
    def _tracker(self) -> "ChangeTracker":
        from retinue.services.snapshots.tracker import ChangeTracker

        self._is_used = True
        return ChangeTracker(self._journal, scope_of(self._journal.app, self._journal.run))


def recover_changes(journal: Journal) -> None:
    """Record what the run had changed when its process died: by its open calls, and in ignored folders."""
    has_open_calls = any(not intent.effect.harmless for intent in journal.intents.values())
    first_command = _first_command(journal) if journal.run.state is State.RUNNING else None
    if has_open_calls or first_command:
        from retinue.services.snapshots.tree import TrackedTree

        tree = TrackedTree(journal.app, scope_of(journal.app, journal.run))
        tree.recover()
        if first_command and tree.baseline.path.exists():
            with closing(tree.baseline):
                tree.record_omitted(journal, tree.baseline.ignored_folders(), first_command)


def _first_command(journal: Journal) -> int | None:
    """Return when the run's latest process started its first command, in nanoseconds."""
    first = None
    for event in journal.app.ledger.events(journal.run.id):
        if isinstance(event.fact, StateChanged):
            first = None
        elif isinstance(event.fact, CallStarted) and Capability.EXEC in event.fact.effect.capabilities:
            first = first or int(event.at.timestamp() * 1e9) - _FILE_CLOCK_LAG
    return first


def _may_change_anything(journal: Journal, action: Action) -> bool:
    # A program's other tools, and a local MCP server's, run with the workspace open to them.
    servers = {name.partition(".")[0] for name in journal.spec.mcp}
    is_in_workspace = not action.perform or action.effect.tool.partition("__")[0] in servers
    for part in action.effect.parts or [action.effect]:
        needs = set(part.capabilities)
        is_local_tool = is_in_workspace and needs == {Capability.EXTERNAL}
        if Capability.EXEC in needs or is_local_tool or (Capability.WRITE in needs and not part.path):
            return bool(action.effect.unconfined) or _can_write(journal)
    return False


def _can_write(journal: Journal) -> bool:
    return journal.policy.decisions[Capability.WRITE] is not Decision.DENY


def _written_paths(effect: Effect) -> list[str]:
    written = (part.path for part in effect.parts or [effect] if Capability.WRITE in part.capabilities)
    return [path for path in written if path and not os.path.isabs(path)]
