"""A sync from start to end: regenerate, check, have an agent fix the code, check again, commit."""

import asyncio
import os
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from retinue.config.repository import RepositoryConfig
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.digests import digest_of
from retinue.core.errors import RetinueError
from retinue.core.permissions.policy import Decision
from retinue.core.runs.run import Reason, Stop
from retinue.core.wording import counted
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.git import Git
from retinue.services.context.trust import is_trusted
from retinue.services.fixing.checks import Check, check_of, decision_on, trim_output
from retinue.services.fixing.loop import FixLoop, OpenProblem
from retinue.services.runs.execution.commands import run_command
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.sync import committing
from retinue.services.sync.fixing.edits import SyncEdits
from retinue.services.sync.fixing.prompts import fix_prompts
from retinue.services.sync.generated.commands import PrintedSchemas
from retinue.services.sync.generated.protected_files import ProtectedFiles, settings_digests
from retinue.services.sync.generated.refresh import accept_baselines, drift, refresh, search_again
from retinue.services.sync.limits import COMMIT_ATTEMPTS, FIX_ROUNDS
from retinue.services.sync.reporting.rendering import as_markdown, as_text, commit_message
from retinue.services.sync.reporting.report import ApiReport, Result, SyncReport
from retinue.services.sync.spec import SyncSettings
from retinue.services.sync.uses.removed import loses_a_name
from retinue.system.files import write_atomically


class _SyncFailed(Stop):
    """A stop that the sync itself decided on, as opposed to one that is imposed on its run."""


class SyncWorkflow(FixLoop):
    def __init__(self, app: AppContext, ctx: LiveRunContext, settings: SyncSettings) -> None:
        agent, spec = settings.options.agent or "", ctx.spec
        request = RunRequest(agent=agent, model=spec.model, budget=spec.budget, apis=settings.apis)
        super().__init__(ctx, Steps(app.ledger, ctx), request, FIX_ROUNDS)
        self._app = app
        self._root = ctx.root
        self._settings = settings
        self._git = Git(self._root, app.environ)
        self._report = SyncReport(result=None)
        self._protected: ProtectedFiles
        self._edits: SyncEdits

    async def run(self) -> str:
        try:
            await self._sync()
        except _SyncFailed as failure:
            assert failure.detail
            self._note(failure.detail, result=self._report.result or "failing")
            raise Stop(failure.reason, failure.detail, self._publish()) from None
        except asyncio.CancelledError:
            if (self._ctx.left("seconds") or 0) <= 0:
                if self.rounds != self._report.attempts:  # That round's edits stay in the workspace.
                    await self._edits.collect(self.rounds)
                    self._report = await self._edits.review(self._report, self.rounds, "asked")
                self._note("The budget of time is spent.", result=self._report.result or "failing")
                self._publish()
            raise
        return self._publish()

    async def _sync(self) -> None:
        steps, settings = self._steps, self._settings
        await self._regenerate()
        has_changed = any(api.changed for api in self._report.apis)
        are_checks_allowed = all(
            decision_on(each, self._ctx.spec.policy) is Decision.ALLOW for each in settings.checks.values()
        )
        if not (has_changed or are_checks_allowed or settings.options.agent):
            self._note("The checks were not run, since nothing changed and they need `exec`.")
            self._end_unchanged()
            return
        self._protected = await steps.once(
            "holdings", ProtectedFiles, partial(ProtectedFiles.find, self._root, settings.paths)
        )
        if not settings.checks:
            self._note(f"Nothing was checked: {SETTINGS_FILE} has no [checks].")
        self._edits = SyncEdits(settings, steps, self._git, self._protected)
        await self._check()
        has_failed = not self._are_checks_passed
        problem = self._problem()
        if problem and problem.prompt:
            await self._edits.begin()
        if stop := await self.fix(problem):
            self._end_or_accept(stop)
        async with self._ctx.changing_files("settle"):
            await steps.once("settle", None, partial(accept_baselines, self._root, self._environ))
        if not (self.rounds or has_changed):
            self._end_unchanged()
            return
        result: Result = "fixed" if self._edits.edited or has_failed else "green"
        if settings.options.commit:
            self._publish()
            await self._commit(result)
        self._update(result=result)

    def _end_or_accept(self, stop: Stop) -> None:
        """End a sync that has a problem left, unless that is only places which the user accepts."""
        if not self._are_checks_passed or stop.reason is Reason.POLICY_BREACH:
            raise _SyncFailed(stop.reason, stop.detail)
        if self._settings.options.accept:
            self._note(f"Accepted without proof: {counted(self._report.unproven, 'place')}.")
            return
        if stop.reason is not Reason.UNCHECKED:  # The agent's run ended early.
            self._note(self._unproven_stop().detail or "")
        self._update(result="unproven")
        raise _SyncFailed(stop.reason, stop.detail)

    @property
    def _are_checks_passed(self) -> bool:
        return all(check.passed for check in self._report.checks)

    def _unproven_stop(self) -> Stop:
        places = counted(self._report.unproven, "place")
        detail = (
            f"No check fails, but {places} may still use a removed or renamed property. Fix each, or mark it "
            "with the comment `retinue: checked OLD_NAME`. `retinue sync --accept` accepts them all."
        )
        return Stop(Reason.UNCHECKED, detail)

    def _end_unchanged(self) -> None:
        if self._settings.options.commit:
            self._note("Nothing was committed. What an earlier sync left uncommitted is yours to commit.")
        self._update(result="unchanged")

    async def _print_schemas(self, step: str) -> PrintedSchemas:
        """Run the APIs' commands for an unfinished step, if they are those that the sync began with."""
        printed = PrintedSchemas(self._steps, self._ctx)
        if self._steps.is_finished(step):
            return printed
        try:
            apis = RepositoryConfig.load(Workspace(self._root)).apis
        except RetinueError:  # The step reports it.
            return printed
        if digest_of(apis) == self._settings.apis_digest:
            await printed.collect(step, apis)
        return printed

    async def _regenerate(self) -> None:
        printed = await self._print_schemas("regenerate")

        def regenerate() -> list[ApiReport] | str:
            try:
                if digest_of(RepositoryConfig.load(Workspace(self._root)).apis) != self._settings.apis_digest:
                    hint = "Commit it first." if self._root != self._app.workspace.root else "Sync again."
                    return f"The [apis.*] of {SETTINGS_FILE} are not those that the sync began with. {hint}"
                return refresh(self._root, self._environ, self._ctx.spec.policy, printed.output)
            except RetinueError as error:
                return str(error)

        async with self._ctx.changing_files("regenerate"):
            apis = await self._steps.once("regenerate", list[ApiReport] | str, regenerate, "regenerate")
        if isinstance(apis, str):
            raise _SyncFailed(Reason.GENERATION_FAILED, apis)
        self._update(apis=tuple(apis))
        if broken := [api.name for api in apis if api.error]:
            detail = f"{', '.join(broken)} could not be regenerated, so nothing was checked."
            raise _SyncFailed(Reason.GENERATION_FAILED, detail)
        self._publish()

    async def _check(self) -> None:
        round_number, protected = self.rounds, self._protected

        def find_problems() -> list[str]:
            try:
                # With changed settings or generators, `generate --check` would prove nothing.
                violations = protected.violations(ProtectedFiles.find(self._root, self._settings.paths))
                return violations or drift(self._root, self._environ, self._ctx.spec.policy, printed.output)
            except RetinueError as error:
                return [str(error)]

        checks = [
            check_of(
                name,
                command,
                await run_command(self._steps, self._ctx, f"check:{round_number}:{name}", command),
            )
            for name, command in self._settings.checks.items()
        ]
        step = f"drift:{round_number}"
        printed = await self._print_schemas(step)
        found = await self._steps.once(step, list[str], find_problems, "generate --check")
        output = trim_output("\n".join(found))
        last = Check(
            name="generate --check", command="retinue generate --check", passed=not found, output=output
        )
        self._update(checks=(*checks, last))

    async def after_round(self, problem: OpenProblem) -> OpenProblem | None:
        has_edited = await self._edits.collect(self.rounds)
        self._report = await self._edits.review(self._report, self.rounds, "asked")
        self._publish()
        if not has_edited and self._are_checks_passed:
            return OpenProblem(self._unproven_stop())
        if not has_edited:
            detail = (
                f"`{self._request.agent}` changed nothing in round {self.rounds}, and the checks still fail."
            )
            return OpenProblem(Stop(Reason.CHECKS_FAILED, detail))
        await self._check()
        self._report = await self._edits.review(self._report, self.rounds, "checked")
        await self._search_again()
        return self._problem()

    async def _search_again(self) -> None:
        apis = self._report.apis
        may_have_places = any(api.left_out.breaking or any(map(loses_a_name, api.changes)) for api in apis)
        # The search reads the settings, which are known to be intact only if `generate --check` passed.
        if may_have_places and self._report.checks[-1].passed:
            search = partial(search_again, self._root, self._environ, apis)
            self._update(apis=tuple(await self._steps.once(f"search:{self.rounds}", list[ApiReport], search)))

    def _problem(self) -> OpenProblem | None:
        checks = self._report.checks[:-1]
        are_passed = all(check.passed for check in checks)
        if self._are_checks_passed and not self._report.unproven:
            return None
        self._publish()
        if self._are_checks_passed:
            prompts = fix_prompts(self._report) if self._request.agent else ()
            return OpenProblem(self._unproven_stop(), *prompts)
        if unrun := [check.name for check in checks if not check.ran]:
            detail = f"Not run, and so not passed: {', '.join(unrun)}."
        elif are_passed and not self._edits.has_touched_protected:
            detail = "The generated code is no longer that of the schema. Sync again."
        elif not self._request.agent:
            detail = "The checks fail. `retinue sync --fix AGENT` has an agent fix the code."
        else:
            detail = f"The checks still fail after {FIX_ROUNDS} rounds, which is the limit."
            return OpenProblem(Stop(Reason.CHECKS_FAILED, detail), *fix_prompts(self._report))
        return OpenProblem(Stop(Reason.CHECKS_FAILED, detail))

    async def _commit(self, result: Result) -> None:
        def draft() -> committing.CommitDraft:
            api_paths, message = self._settings.paths, commit_message(self._report, self._ctx.run)
            protected = ProtectedFiles.find(self._root, api_paths)
            return committing.draft(
                self._git, api_paths, protected, self._edits.edited, self._edits.unsaved, message
            )

        for attempt in range(COMMIT_ATTEMPTS):
            commit_draft = await self._steps.once(f"draft:{attempt}", committing.CommitDraft, draft, "commit")
            if await self._steps.once(
                f"land:{attempt}", bool, partial(committing.land, self._git, commit_draft)
            ):
                break
        else:
            self._update(result=result)
            raise _SyncFailed(Reason.COMMIT_FAILED, "Nothing was committed, since the branch keeps moving.")
        self._update(commit=commit_draft.commit, result=result)
        if commit_draft.entangled:
            detail = (
                f"The agent's edits overlap your uncommitted ones in {', '.join(commit_draft.entangled)}."
            )
            raise _SyncFailed(Reason.COMMIT_FAILED, f"Nothing was committed. {detail} Commit by hand.")
        if commit_draft.left_out:
            self._note(
                f"Edited and not committed, since git did not track them: {', '.join(commit_draft.left_out)}."
            )
        if commit_draft.still_staged:
            names = ", ".join(commit_draft.still_staged)
            self._note(f"You had staged another version of {names}, which is still staged.")
        if not commit_draft.commit:
            self._note("There was nothing to commit.")

    @cached_property
    def _environ(self) -> Mapping[str, str]:
        """The environment for generators.

        A worktree is as trusted as its workspace while it has the same settings and generators.
        """
        app, workspace = self._app, self._app.workspace
        is_same_config = self._root != workspace.root and settings_digests(self._root) == settings_digests(
            workspace.root
        )
        return (
            {**app.environ, "RETINUE_TRUST": "1"}
            if is_same_config and is_trusted(app, workspace)
            else app.environ
        )

    def _update(self, **fields: Any) -> None:
        self._report = replace(self._report, **fields)

    def _note(self, note: str, **fields: Any) -> None:
        self._update(notes=(*self._report.notes, note), **fields)

    def _publish(self) -> str:
        """Record the report as it stands, write it to its file, and return its text."""
        report, options, hide = self._report, self._settings.options, self._ctx.hide_secrets
        fields = msgspec.json.encode(report).decode()
        text = hide(as_markdown(report) if options.markdown else as_text(report))
        if (self._steps.report(text, fields) or report.result) and options.report:
            is_json = os.path.splitext(options.report)[1].lower() == ".json"
            content = msgspec.json.format(fields) + "\n" if is_json else as_markdown(report)
            try:
                write_atomically(Path(options.report), hide(content).encode(), writer=self._ctx.run)
            except OSError as error:
                detail = f"The report cannot be written to {options.report}: {error.strerror}."
                raise Stop(Reason.INTERRUPTED, detail) from error
        return text
