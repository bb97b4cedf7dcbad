"""The rounds in which an agent fixes code for a sync, and the record of what it changed."""

import os
from functools import partial

from msgspec.structs import replace

from retinue.codegen.runner.ownership import RECORDS_FOLDER
from retinue.core.ports.drivers import DelegationRequest, RunContext
from retinue.core.runs.run import Reason, Run, State, Stop, short
from retinue.services.context import children
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.sync.committing import Unsaved, unsaved_work
from retinue.services.sync.fixing.flags import flags
from retinue.services.sync.fixing.prompts import fix_prompt
from retinue.services.sync.fixing.tree import Inventory, WorkingTree
from retinue.services.sync.generated.protected_files import Digests, ProtectedFiles, changed_paths
from retinue.services.sync.git import Git
from retinue.services.sync.limits import FIX_ROUNDS, REPORTED_EDITS
from retinue.services.sync.reporting.report import Flag, SyncReport
from retinue.services.sync.spec import SyncSettings

_BUDGET_LIMITS = ("turns", "tool_calls", "tokens", "cost")


class _BudgetExhausted(Stop):
    """The budget allows no further round."""


class FixLoop:
    def __init__(
        self,
        app: AppContext,
        ctx: RunContext,
        settings: SyncSettings,
        steps: Steps,
        git: Git,
        protected: ProtectedFiles,
    ) -> None:
        self.rounds = 0
        self.edited: list[str] = []
        self.unsaved: Unsaved = {}
        self._app = app
        self._ctx = ctx
        self._steps = steps
        self._git = git
        self._protected = protected
        self._settings = settings
        self._agent = settings.options.agent or ""
        own = [git.folder / api.output / RECORDS_FOLDER for api in settings.paths]
        written = filter(None, [*own, settings.options.report])
        self._tree = WorkingTree(
            git, [os.path.relpath(os.path.realpath(path), git.folder) for path in written]
        )
        self._inventory: Inventory = {}
        self._changes: Digests = {}
        self._child: Run | None = None
        self._stop: Stop | None = None
        """Why no round can follow the latest one."""

    @property
    def breach(self) -> Stop | None:
        """The stop for an agent that broke the policy, which passing checks cannot make up for."""
        return self._stop if self._stop and self._stop.reason is Reason.POLICY_BREACH else None

    def stop_reason(self, report: SyncReport) -> Stop | None:
        """Return why the agent cannot be asked although a check fails, or None if it can."""
        *checks, _ = report.checks
        if unrun := [check.name for check in checks if not check.ran]:
            return _failure(f"Not run, and so not passed: {', '.join(unrun)}.")
        if self._stop:
            return self._stop
        if all(check.passed for check in checks) and not any(
            path in self._protected for path in self._changes
        ):
            return _failure("The generated code is no longer that of the schema. Sync again.")
        if not self._agent:
            return _failure("The checks fail. `retinue sync --fix AGENT` has an agent fix the code.")
        if self.rounds == FIX_ROUNDS:
            return _failure(f"The checks still fail after {FIX_ROUNDS} rounds, which is the limit.")
        return None

    async def ask(self, report: SyncReport) -> bool:
        """Run one round of the agent, and return whether it changed any file."""
        if not self.rounds:
            self._inventory = await self._steps.once("inventory", Inventory, self._tree.inventory)
            if self._settings.options.commit:
                self.unsaved = await self._steps.once("unsaved", Unsaved, partial(unsaved_work, self._git))
        self.rounds += 1
        try:
            result = await self._steps.gated(f"fix:{self.rounds}", partial(self._delegate, report))
        except _BudgetExhausted as exhausted:
            self.rounds -= 1
            self._stop = exhausted
            return False
        run = self._app.ledger.run(self._ctx.run)
        self._child = self._app.ledger.run_with_key(run.workspace, children.key_of(run, result.call))
        has_edited = await self._collect_edits()
        self._stop = self._stop_after(self._child, result.text, has_edited=has_edited)
        return has_edited

    async def add_partial_round(self, report: SyncReport) -> SyncReport:
        """Add the edits of an interrupted round to the report. They stay in the workspace."""
        if report.attempts == self.rounds:
            return report
        await self._collect_edits()
        return await self.review(report, "asked")

    async def review(self, report: SyncReport, phase: str) -> SyncReport:
        """Add the current edits and flags to the report.

        This is also called after the checks, which run the agent's code and so can change files too.
        """
        if not self.rounds:
            return report
        step = f"{self.rounds}:{phase}"
        self._changes = changes = await self._find_changes(f"changes:{step}")
        compute_flags = partial(
            flags, self._git.folder, self._settings, self._protected, self._inventory, changes
        )
        found = await self._steps.once(f"flags:{step}", list[Flag], compute_flags)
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

    async def _collect_edits(self) -> bool:
        """Record the files that this round edited, and return whether there are any."""
        before = self._changes
        self._changes = await self._find_changes(f"edits:{self.rounds}")
        edits = changed_paths(before, self._changes)
        self.edited = sorted({*self.edited, *edits} & self._changes.keys())
        return bool(edits)

    async def _find_changes(self, step: str) -> Digests:
        return await self._steps.once(step, Digests, partial(self._tree.changes, self._inventory))

    async def _delegate(self, report: SyncReport, call: str) -> None:
        try:
            self._ctx.enforce(*_BUDGET_LIMITS)
        except Stop as stop:
            raise (
                stop if stop.reason is Reason.CANCELLED else _BudgetExhausted(stop.reason, stop.detail)
            ) from None
        profile = self._app.providers.get(self._child.provider) if self._child else None
        can_continue = profile and profile.capabilities.continues
        earlier = self._child if can_continue else None
        spec = self._ctx.spec
        prompt = fix_prompt(report, is_follow_up=bool(earlier))
        await self._ctx.delegate(
            call,
            DelegationRequest(self._agent, prompt, earlier, spec.budget, spec.model, self._settings.apis),
        )

    def _stop_after(self, child: Run | None, result_text: str, *, has_edited: bool) -> Stop | None:
        """Return why there can be no round after this child run, or None if there can."""
        if child is None:
            return _failure(f"`{self._agent}` could not be asked. {result_text}")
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
