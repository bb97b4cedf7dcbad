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
from retinue.core.ports.drivers import RunContext
from retinue.core.runs.run import Reason, Stop
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.services.runs.execution.steps import Steps
from retinue.services.sync import committing
from retinue.services.sync.checks import is_allowed, run_check, truncate_output
from retinue.services.sync.fixing.loop import FixLoop
from retinue.services.sync.generated.protected_files import ProtectedFiles, settings_digests
from retinue.services.sync.generated.refresh import accept_baselines, drift, refresh
from retinue.services.sync.git import Git
from retinue.services.sync.limits import COMMIT_ATTEMPTS
from retinue.services.sync.reporting.rendering import as_markdown, as_text, commit_message
from retinue.services.sync.reporting.report import ApiReport, Check, Result, SyncReport
from retinue.services.sync.spec import SyncSettings
from retinue.system.files import write_atomically


class _SyncFailed(Stop):
    """A stop that the sync itself decided on, as opposed to one that is imposed on its run."""


class SyncWorkflow:
    def __init__(self, app: AppContext, ctx: RunContext, settings: SyncSettings) -> None:
        self._app = app
        self._ctx = ctx
        self._root = ctx.root
        self._settings = settings
        self._steps = Steps(app.ledger, ctx)
        self._git = Git(self._root, app.environ)
        self._report = SyncReport(result=None)
        self._fix_loop: FixLoop | None = None

    async def run(self) -> str:
        try:
            await self._sync()
        except _SyncFailed as failure:
            assert failure.detail
            self._note(failure.detail, result=self._report.result or "failing")
            raise Stop(failure.reason, failure.detail, self._publish()) from None
        except asyncio.CancelledError:
            if (self._ctx.left("seconds") or 0) <= 0:
                if self._fix_loop:
                    self._report = await self._fix_loop.add_partial_round(self._report)
                self._note("The budget of time is spent.", result=self._report.result or "failing")
                self._publish()
            raise
        return self._publish()

    async def _sync(self) -> None:
        steps, settings = self._steps, self._settings
        await self._regenerate()
        has_changed = any(api.changed for api in self._report.apis)
        are_checks_allowed = all(is_allowed(each, self._ctx.spec.policy) for each in settings.checks.values())
        if not (has_changed or are_checks_allowed or settings.options.agent):
            self._note("The checks were not run, since nothing changed and they need `exec`.")
            self._end_unchanged()
            return
        protected = await steps.once(
            "holdings", ProtectedFiles, partial(ProtectedFiles.find, self._root, settings.paths)
        )
        if not settings.checks:
            self._note(f"Nothing was checked: {SETTINGS_FILE} has no [checks].")
        self._fix_loop = fix_loop = FixLoop(self._app, self._ctx, settings, steps, self._git, protected)
        await self._check(0, protected)
        while not all(check.passed for check in self._report.checks):
            self._publish()
            await self._fix(fix_loop, protected)
        async with self._ctx.changing_files("settle"):
            await steps.once("settle", None, partial(accept_baselines, self._root, self._environ))
        if not (fix_loop.rounds or has_changed):
            self._end_unchanged()
            return
        result: Result = "fixed" if fix_loop.rounds else "green"
        if settings.options.commit:
            self._publish()
            await self._commit(fix_loop, result)
        self._update(result=result)

    def _end_unchanged(self) -> None:
        if self._settings.options.commit:
            self._note("Nothing was committed. What an earlier sync left uncommitted is yours to commit.")
        self._update(result="unchanged")

    async def _regenerate(self) -> None:
        def regenerate() -> list[ApiReport] | str:
            try:
                if digest_of(RepositoryConfig.load(Workspace(self._root)).apis) != self._settings.apis_digest:
                    hint = "Commit it first." if self._root != self._app.workspace.root else "Sync again."
                    return f"The [apis.*] of {SETTINGS_FILE} are not those that the sync began with. {hint}"
                return refresh(self._root, self._environ)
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

    async def _check(self, round_number: int, protected: ProtectedFiles) -> None:
        def find_problems() -> list[str]:
            try:
                # With changed settings or generators, `generate --check` would prove nothing.
                violations = protected.violations(ProtectedFiles.find(self._root, self._settings.paths))
                return violations or drift(self._root, self._environ)
            except RetinueError as error:
                return [str(error)]

        checks = [
            await run_check(self._steps, self._ctx, round_number, name, command)
            for name, command in self._settings.checks.items()
        ]
        found = await self._steps.once(f"drift:{round_number}", list[str], find_problems, "generate --check")
        output = truncate_output("\n".join(found))
        last = Check(
            name="generate --check", command="retinue generate --check", passed=not found, output=output
        )
        self._update(checks=(*checks, last))

    async def _fix(self, fix_loop: FixLoop, protected: ProtectedFiles) -> None:
        """Run one round of the agent and the checks. Raise `_SyncFailed` if no further round can help."""
        if stop_reason := fix_loop.stop_reason(self._report):
            raise _SyncFailed(stop_reason.reason, stop_reason.detail)
        has_edited = await fix_loop.ask(self._report)
        self._report = await fix_loop.review(self._report, "asked")
        self._publish()
        if has_edited:
            await self._check(fix_loop.rounds, protected)
            self._report = await fix_loop.review(self._report, "checked")
        if breach := fix_loop.breach:
            raise _SyncFailed(breach.reason, breach.detail)

    async def _commit(self, fix_loop: FixLoop, result: Result) -> None:
        def draft() -> committing.CommitDraft:
            api_paths, message = self._settings.paths, commit_message(self._report, self._ctx.run)
            protected = ProtectedFiles.find(self._root, api_paths)
            return committing.draft(
                self._git, api_paths, protected, fix_loop.edited, fix_loop.unsaved, message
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
