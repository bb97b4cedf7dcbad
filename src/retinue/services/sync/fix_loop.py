"""The rounds in which an agent works for a sync, and what it did in them."""

import os
from functools import partial

from msgspec.structs import replace

from retinue.codegen.runner.ownership import RECORDS_FOLDER
from retinue.core.ports.drivers import DelegationRequest, RunContext
from retinue.core.runs.run import Reason, Run, State, Stop, short
from retinue.services.context import children
from retinue.services.context.app import AppContext
from retinue.services.sync.committing import Unsaved, unsaved_work
from retinue.services.sync.flags import flags
from retinue.services.sync.git import Git
from retinue.services.sync.limits import FIX_ROUNDS, REPORTED_EDITS
from retinue.services.sync.prompts import brief
from retinue.services.sync.protected_files import Digests, ProtectedFiles, differing
from retinue.services.sync.reporting.report import Flag, SyncReport
from retinue.services.sync.spec import SyncSettings
from retinue.services.sync.steps import Steps
from retinue.services.sync.tree import Inventory, WorkingTree

_SPENDING = ("turns", "tool_calls", "tokens", "cost")


class _Spent(Stop):
    """The budget allows no further round."""


class FixLoop:
    def __init__(
        self,
        app: AppContext,
        ctx: RunContext,
        settings: SyncSettings,
        steps: Steps,
        git: Git,
        holdings: ProtectedFiles,
    ) -> None:
        self.rounds = 0
        self.edited: list[str] = []
        self.unsaved: Unsaved = {}
        self._app, self._ctx, self._steps, self._git = app, ctx, steps, git
        self._holdings = holdings
        self._settings = settings
        self._agent = settings.options.agent or ""
        own = [git.folder / place.output / RECORDS_FOLDER for place in settings.paths]
        written = filter(None, [*own, settings.options.report])
        self._tree = WorkingTree(
            git, [os.path.relpath(os.path.realpath(path), git.folder) for path in written]
        )
        self._inventory: Inventory = {}
        self._changes: Digests = {}
        self._child: Run | None = None
        self._last: Stop | None = None
        """Why the latest round is the last."""

    @property
    def breach(self) -> Stop | None:
        """The agent broke the policy, which no check can make right."""
        return self._last if self._last and self._last.reason is Reason.POLICY_BREACH else None

    def obstacle(self, report: SyncReport) -> Stop | None:
        """Why the agent is not asked, although a check fails."""
        *checks, _ = report.checks
        if unrun := [check.name for check in checks if not check.ran]:
            return _failure(f"Not run, and so not passed: {', '.join(unrun)}.")
        if self._last:
            return self._last
        if all(check.passed for check in checks) and not any(
            path in self._holdings for path in self._changes
        ):
            return _failure("The generated code is no longer that of the schema. Sync again.")
        if not self._agent:
            return _failure("The checks fail. `retinue sync --fix AGENT` has an agent mend the code.")
        if self.rounds == FIX_ROUNDS:
            return _failure(f"The checks still fail after {FIX_ROUNDS} rounds, which is the limit.")
        return None

    async def ask(self, report: SyncReport) -> bool:
        """Whether the round changed any file."""
        if not self.rounds:
            self._inventory = await self._steps.once("inventory", Inventory, self._tree.inventory)
            if self._settings.options.commit:
                self.unsaved = await self._steps.once("unsaved", Unsaved, partial(unsaved_work, self._git))
        self.rounds += 1
        try:
            result = await self._steps.gated(f"fix:{self.rounds}", partial(self._delegate, report))
        except _Spent as spent:
            self.rounds, self._last = self.rounds - 1, spent
            return False
        run = self._app.ledger.run(self._ctx.run)
        self._child = self._app.ledger.run_with_key(run.workspace, children.key_of(run, result.call))
        has_edited = await self._take_in_edits()
        self._last = self._verdict_on(self._child, result.text, has_edited=has_edited)
        return has_edited

    async def cut_short(self, report: SyncReport) -> SyncReport:
        """The report, with the edits of a round that was under way. They stay in the workspace."""
        if report.attempts == self.rounds:
            return report
        await self._take_in_edits()
        return await self.review(report, "asked")

    async def review(self, report: SyncReport, moment: str) -> SyncReport:
        """The report, with what differs now. A check runs the agent's code, which can change files too."""
        if not self.rounds:
            return report
        step = f"{self.rounds}:{moment}"
        self._changes = changes = await self._look(f"changes:{step}")
        look = partial(flags, self._git.folder, self._settings, self._holdings, self._inventory, changes)
        found = await self._steps.once(f"flags:{step}", list[Flag], look)
        if more := len(found[REPORTED_EDITS:]):
            found[REPORTED_EDITS:] = [Flag(kind="more_flags", path=".", text=f"{more:,} are left out")]
        return replace(
            report,
            agent=self._agent,
            attempts=self.rounds,
            edited=tuple(self.edited[:REPORTED_EDITS]),
            more_edited=len(self.edited[REPORTED_EDITS:]),
            flags=tuple(found),
        )

    async def _take_in_edits(self) -> bool:
        before, self._changes = self._changes, await self._look(f"edits:{self.rounds}")
        edits = differing(before, self._changes)
        self.edited = sorted({*self.edited, *edits} & self._changes.keys())
        return bool(edits)

    async def _look(self, step: str) -> Digests:
        return await self._steps.once(step, Digests, partial(self._tree.changes, self._inventory))

    async def _delegate(self, report: SyncReport, call: str) -> None:
        try:
            self._ctx.enforce(*_SPENDING)
        except Stop as stop:
            raise stop if stop.reason is Reason.CANCELLED else _Spent(stop.reason, stop.detail) from None
        profile = self._app.providers.get(self._child.provider) if self._child else None
        can_go_on = profile and profile.capabilities.continues
        earlier, spec = self._child if can_go_on else None, self._ctx.spec
        prompt = brief(report, is_known=bool(earlier))
        await self._ctx.delegate(
            call,
            DelegationRequest(self._agent, prompt, earlier, spec.budget, spec.model, self._settings.apis),
        )

    def _verdict_on(self, child: Run | None, said: str, *, has_edited: bool) -> Stop | None:
        if child is None:
            return _failure(f"`{self._agent}` could not be asked. {said}")
        if child.state is not State.COMPLETED:
            ending = f"Run {short(child.id)} of `{self._agent}` ended as {child.state}."
            detail = f"{ending} {child.detail or ''}".strip()
            return (
                Stop(child.reason, detail)
                if child.reason and child.state is State.FAILED
                else _failure(detail)
            )
        if not has_edited:
            return _failure(
                f"`{self._agent}` changed nothing in round {self.rounds}, and the checks still fail."
            )
        return None


def _failure(detail: str) -> Stop:
    return Stop(Reason.CHECKS_FAILED, detail)
