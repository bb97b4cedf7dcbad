"""Running the checks on a new checkout of a commit, which nothing that an agent left can reach."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from retinue.core.errors import RetinueError
from retinue.core.ports.tools import ToolContext
from retinue.core.runs.run import Reason, Run, Stop
from retinue.sandbox.files.installs import copied_install, editable_install
from retinue.services.context.app import AppContext
from retinue.services.context.journal import CLEAN_STEP
from retinue.services.context.sandboxes import run_scope
from retinue.services.fixing.checks import Check, check_of
from retinue.services.runs.execution.commands import Relocation, run_command
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.registry import executed_kind_of
from retinue.services.tasks import limits
from retinue.services.tasks.spec import TaskSettings
from retinue.system.threads import run_to_completion

_SUFFIX = "-check"
_SLOTS: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class CleanCheckout:
    """The second worktree of a task, which is made new for each round of checks."""

    def __init__(self, app: AppContext, run: Run, commit: str | None = None) -> None:
        own = run.worktree
        assert own
        worktree = replace(own, branch=own.branch + _SUFFIX, base=commit or own.base, path=own.path + _SUFFIX)
        run = replace(run, worktree=worktree)
        checkout = executed_kind_of(app, run).checkout(app, run)
        assert checkout
        self._checkout = checkout
        self.reset_files = checkout.reset_files
        self.root = app.folder_of(run)
        self.top = (app.folders.state / worktree.path).resolve()
        self.private = app.folders.conversation(self.top.name)
        """The folder for its private files. While it exists, so may the worktree and its branch."""

    def prepare(self) -> None:
        if self.private.exists():
            self._checkout.renew()
        else:
            self.private.mkdir(mode=0o700, parents=True)
            self._checkout.prepare()

    def remove(self) -> None:
        if self.private.exists():
            self._checkout.remove()
            shutil.rmtree(self.private, ignore_errors=True)


class CleanChecks:
    def __init__(self, ctx: LiveRunContext, steps: Steps, settings: TaskSettings) -> None:
        self._ctx = ctx
        self._steps = steps
        self._settings = settings
        self._known: dict[str, tuple[int, tuple[Check, ...]]] = {}
        self._warming: list[asyncio.Task[None]] = []
        self.flaky: set[str] = set()
        """The checks that have both failed and passed on one commit."""

    @asynccontextmanager
    async def kept_ready(self) -> AsyncIterator[None]:
        """Keep a checkout during the block. Its files are written while the agent works, and then reused."""
        journal = self._ctx.journal
        if self._settings.checks and not self._settings.landing:
            first = CleanCheckout(journal.app, journal.run)
            self._warming = [asyncio.create_task(run_to_completion(first.prepare))]
        try:
            yield
        finally:
            await asyncio.gather(*self._warming, return_exceptions=True)
            with suppress(RetinueError):  # The end of the run tries again.
                await run_to_completion(CleanCheckout(journal.app, journal.run).remove)

    async def on(self, commit: str, what: str, attempt: int = 0) -> tuple[Check, ...]:
        """Return the results for a commit. Those that fail are not reused in another attempt.

        A round that was cut off starts again, since one check may need another.
        """
        first, results = self._known.get(commit, (attempt, ()))
        if not results or (first != attempt and not all(check.passed for check in results)):
            step = f"checks:{commit}" + (f":{attempt}" if results else "")
            earlier, run = results, partial(self._run_in_turn, commit)
            results = await self._steps.awaited_once(step, tuple[Check, ...], run, f"check {what}")
            self._known[commit] = attempt, results
            if earlier and all(check.passed for check in results):
                self.flaky.update(check.name for check in earlier if not check.passed)
        return results

    async def require_own_code(self) -> None:
        """Raise `Stop` if the checks could pass on the code of the user's checkout, and not the task's."""
        sandbox = self._ctx.sandboxes.commands
        editable = editable_install(run_scope(self._ctx.journal))
        if editable:
            await sandbox.shown(self._ctx.root)  # Only starting it tells whether it has mounts.
        if found := copied_install(sandbox.paths) if sandbox.paths.is_mounted else editable:
            advice = "Have `[worktree] setup` in retinue.toml make an environment"
            advice += (
                ", or install it as editable." if sandbox.paths.is_mounted else ", and deactivate that one."
            )
            raise Stop(
                Reason.SETUP_FAILED,
                f"The checks could import your checkout's code, through {found}. {advice}",
            )

    async def _run_in_turn(self, commit: str) -> tuple[Check, ...]:
        """Only a few rounds run at once, since tests that pass on an idle machine often fail under load."""
        room = max(1, (os.cpu_count() or 1) // limits.CORES_FOR_CHECKS)
        slots = _SLOTS.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(room))
        async with AsyncExitStack() as stack:
            with self._ctx.uncharged(), suppress(TimeoutError):
                async with asyncio.timeout(limits.CHECK_TURN_SECONDS):
                    await stack.enter_async_context(slots)
            return await self._run(commit)

    async def _run(self, commit: str) -> tuple[Check, ...]:
        journal = self._ctx.journal
        checkout = CleanCheckout(journal.app, journal.run, commit)
        sandboxes = self._ctx.sandboxes.elsewhere(checkout.root, checkout.top, checkout.private)

        def relocate(context: ToolContext) -> ToolContext:
            return replace(context, root=checkout.root, worktree=checkout.top, sandboxes=sandboxes)

        try:
            await asyncio.gather(*self._warming, return_exceptions=True)
            await run_to_completion(checkout.prepare)
            for command in self._settings.setup:
                if not (setup := await self._check(commit, "setup", command, relocate)).passed:
                    return (setup,)
            results: list[Check] = []
            for name, command in self._settings.checks.items():
                if results:  # A check that repairs files must not make the next one pass.
                    await run_to_completion(checkout.reset_files)
                results.append(await self._check(commit, name, command, relocate))
            return tuple(results)
        finally:
            await sandboxes.close()

    async def _check(self, commit: str, name: str, command: str, relocate: Relocation) -> Check:
        step = f"{CLEAN_STEP}{commit[:12]}:{name}"
        result = await run_command(self._steps, self._ctx, step, command, relocate, reuses=False)
        return check_of(name, command, result)
