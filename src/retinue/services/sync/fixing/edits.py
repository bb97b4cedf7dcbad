"""The record of what an agent has changed for a sync."""

import os
from functools import partial

from msgspec.structs import replace

from retinue.codegen.runner.outputs import recorded_folders
from retinue.codegen.runner.ownership import RECORDS_FOLDER
from retinue.services.context.git import Git
from retinue.services.fixing.suspects import Flag
from retinue.services.runs.execution.steps import Steps
from retinue.services.sync.committing import Unsaved, unsaved_work
from retinue.services.sync.fixing.flags import flags
from retinue.services.sync.fixing.tree import Inventory, WorkingTree
from retinue.services.sync.generated.protected_files import Digests, ProtectedFiles, changed_paths
from retinue.services.sync.limits import REPORTED_EDITS
from retinue.services.sync.reporting.report import SyncReport
from retinue.services.sync.spec import SyncSettings


class SyncEdits:
    def __init__(self, settings: SyncSettings, steps: Steps, git: Git, protected: ProtectedFiles) -> None:
        self.edited: list[str] = []
        self.unsaved: Unsaved = {}
        self._steps = steps
        self._git = git
        self._protected = protected
        self._settings = settings
        outputs = (
            folder for api in settings.paths for folder in recorded_folders(str(git.folder / api.output))
        )
        own = [f"{folder}/{RECORDS_FOLDER}" for folder in outputs]
        written = filter(None, [*own, settings.options.report])
        self._tree = WorkingTree(
            git, [os.path.relpath(os.path.realpath(path), git.folder) for path in written]
        )
        self._inventory: Inventory = {}
        self._changes: Digests = {}

    @property
    def has_touched_protected(self) -> bool:
        return any(path in self._protected for path in self._changes)

    async def begin(self) -> None:
        """Take the inventory that the agent's edits are found by."""
        self._inventory = await self._steps.once("inventory", Inventory, self._tree.inventory)
        if self._settings.options.commit:
            self.unsaved = await self._steps.once("unsaved", Unsaved, partial(unsaved_work, self._git))

    async def collect(self, round_number: int) -> bool:
        """Record the files that a round edited, and return whether there are any."""
        before = self._changes
        self._changes = await self._find_changes(f"edits:{round_number}")
        edits = changed_paths(before, self._changes)
        self.edited = sorted({*self.edited, *edits} & self._changes.keys())
        return bool(edits)

    async def review(self, report: SyncReport, round_number: int, phase: str) -> SyncReport:
        """Add the current edits and flags to the report.

        This is also called after the checks, which run the agent's code and so can change files too.
        """
        step = f"{round_number}:{phase}"
        self._changes = changes = await self._find_changes(f"changes:{step}")
        compute_flags = partial(
            flags, self._git.folder, self._settings, self._protected, self._inventory, changes
        )
        found = await self._steps.once(f"flags:{step}", list[Flag], compute_flags)
        if more := len(found[REPORTED_EDITS:]):
            found[REPORTED_EDITS:] = [Flag(kind="more_flags", path=".", text=f"{more:,} are left out")]
        return replace(
            report,
            agent=self._settings.options.agent,
            attempts=round_number,
            edited=tuple(self.edited[:REPORTED_EDITS]),
            more_edited=len(self.edited[REPORTED_EDITS:]),
            flags=tuple(found),
        )

    async def _find_changes(self, step: str) -> Digests:
        return await self._steps.once(step, Digests, partial(self._tree.changes, self._inventory))
