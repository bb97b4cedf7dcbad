"""The async client."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast, overload

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.permissions.approvals import Approval, Scope, Verdict
from retinue.core.ports.drivers import Attendant
from retinue.core.ports.tools import Tool
from retinue.core.runs.budget import Budget
from retinue.core.runs.events import Event
from retinue.core.runs.run import PLAN, Run, short
from retinue.hosts.python.arguments import find
from retinue.hosts.python.records import (
    Records,
    RequestOptions,
    T,
    request_of,
    require_known,
    schema_for,
    with_report,
    with_value,
)
from retinue.services.context.app import AppContext
from retinue.services.context.callers import enclosing_run
from retinue.services.history import queries
from retinue.services.runs import lifecycle
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import admit, submit
from retinue.services.runs.watching import follow

if TYPE_CHECKING:
    from retinue.hosts.python.tasks import LandFlags, PlanFlags, PlanRun, TaskFlags, TaskRun
    from retinue.hosts.python.typed import TypedRun


class ExecutionOptions(TypedDict, total=False):
    """What every method that executes a run accepts."""

    tools: Sequence[Tool]
    """Functions marked with `@retinue.tool`. Resuming a run needs the same ones that it began with."""
    attendant: Attendant
    """Callbacks for events, streamed text and approvals."""


class AskOptions(RequestOptions, ExecutionOptions, total=False):
    """What `ask` accepts."""


class AsyncRetinue(Records):
    """Executes runs in the calling task. Cancelling the task cancels the run.

    A run that fails or parks is returned, not raised: look at its `state` and `reason`.
    """

    @overload
    async def ask(
        self, agent: str, prompt: str, *, output: None = None, **options: Unpack[AskOptions]
    ) -> Run: ...

    @overload
    async def ask(
        self, agent: str, prompt: str, *, output: type[T], **options: Unpack[AskOptions]
    ) -> "TypedRun[T]": ...

    @overload
    async def ask(
        self, agent: str, prompt: str, *, output: object, **options: Unpack[AskOptions]
    ) -> "TypedRun[Any]": ...

    async def ask(
        self, agent: str, prompt: str, *, output: object = None, **options: Unpack[AskOptions]
    ) -> Run:
        """Execute a new run until it ends or parks. The options are the flags of `retinue ask`.

        With `output`, a type or a JSON Schema, the answer must fit it, and is the run's `value`.
        """
        tools = _tools(options, AskOptions)
        with self._app() as app:
            if (enclosing := enclosing_run(app)) and not tools:
                from retinue.services.runs.execution.callback.client import Ask, ask_from_inside

                continues = options.get("continues")
                child = Ask(
                    agent=agent,
                    prompt=prompt,
                    continues=continues.id if isinstance(continues, Run) else continues,
                    budget=options.get("budget") or Budget(),
                    schema=schema_for(output),
                )
                return with_value(await asyncio.to_thread(ask_from_inside, enclosing, child), output)
            request = replace(request_of(app, agent, output, options), tools=tools)
            submitted = submit(app, admit(app, request), prompt, key=options.get("key"))
            return with_value(await _execute_or_follow(app, submitted, options), output)

    async def task(self, agent: str, prompt: str, **flags: "Unpack[TaskFlags]") -> "TaskRun":
        """Have an agent work in a worktree of its own until the checks pass, as `retinue task` does.

        With `queue`, leave it for a `retinue worker`, and return at once.
        """
        from retinue.hosts.python.tasks import TaskFlags, request_fields, task_options
        from retinue.services.tasks.spec import task_request

        require_known(flags, TaskFlags)
        with self._app() as app:
            request = task_request(task_options(agent, flags), **request_fields(app, flags))
            submitted = submit(app, admit(app, request), prompt, key=flags.get("key"))
            return cast("TaskRun", await _execute_or_follow(app, submitted, _attended(flags)))

    async def plan(
        self,
        agent: str,
        folder: str | os.PathLike[str],
        *,
        jobs: int | None = None,
        **flags: "Unpack[PlanFlags]",
    ) -> "PlanRun":
        """Work through a folder of tasks, as `retinue task --plan` does. Its path starts at `workspace`."""
        from retinue.hosts.python.tasks import PlanFlags, TaskFlags, request_fields, task_options
        from retinue.services.tasks.starting import plan_request, submit_plan

        require_known(flags, PlanFlags)
        given = cast(TaskFlags, flags)
        with self._app() as app:
            options, fields = task_options(agent, given), request_fields(app, given)
            admission = admit(app, plan_request(app, self._start / folder, options, jobs, **fields))
            submitted = await submit_plan(app, admission, flags.get("key"))
            return cast("PlanRun", await _execute_or_follow(app, submitted, _attended(flags)))

    async def land(
        self, run: Run | str, *, pr: bool = False, accept: bool = False, **flags: "Unpack[LandFlags]"
    ) -> "TaskRun":
        """Rebase a task onto its target, check that commit and put it there, as `retinue land` does."""
        from retinue.hosts.python.tasks import LandFlags, TaskFlags, request_fields
        from retinue.services.tasks.records import latest_of
        from retinue.services.tasks.spec import LandingOptions
        from retinue.services.tasks.starting import landing_request

        require_known(flags, LandFlags)
        with self._app() as app:
            task = latest_of(app, find(app, run))
            if task.kind == PLAN:
                hint = "Land the `run` of each row in its `report.tasks`."
                raise UsageError("bad_usage", f"Run {short(task.id)} is a plan, and not one task.", hint)
            landing = LandingOptions(is_pull_request=pr, accepts=accept)
            request = landing_request(app, task, landing, **request_fields(app, cast(TaskFlags, flags)))
            submitted = submit(app, admit(app, request), f"Land {short(task.id)}.")
            return cast("TaskRun", await _execute_or_follow(app, submitted, _attended(flags)))

    async def resume(self, run: Run | str, **options: Unpack[ExecutionOptions]) -> Run:
        """Resume an interrupted run, repeating nothing."""
        with self._app() as app:
            return await _execute_or_follow(
                app, lifecycle.resume(app, find(app, run), _tools(options)), options
            )

    async def approve(
        self, approval: Approval | str, scope: Scope = "once", **options: Unpack[ExecutionOptions]
    ) -> Run:
        """Approve a waiting call, and resume its run."""
        return await self._decide(approval, Verdict(approved=True, scope=scope), options)

    async def deny(
        self, approval: Approval | str, message: str | None = None, **options: Unpack[ExecutionOptions]
    ) -> Run:
        """Deny a waiting call, with a message for the model, and resume its run."""
        return await self._decide(approval, Verdict(approved=False, message=message), options)

    async def reconcile(
        self,
        run: Run | str,
        *,
        happened: bool,
        message: str | None = None,
        **options: Unpack[ExecutionOptions],
    ) -> Run:
        """Say whether the interrupted call happened, and resume the run."""
        with self._app() as app:
            submitted = lifecycle.reconcile(
                app, find(app, run), happened=happened, message=message, tools=_tools(options)
            )
            return await _execute_or_follow(app, submitted, options)

    async def answer(self, run: Run | str, text: str, **options: Unpack[ExecutionOptions]) -> Run:
        """Answer a run that asked a question or is blocked, and resume it."""
        with self._app() as app:
            return await _execute_or_follow(
                app, lifecycle.answer(app, find(app, run), text, _tools(options)), options
            )

    async def cancel(self, run: Run | str) -> Run:
        """Stop a run, whichever process executes it."""
        with self._app() as app:
            return with_report(app, await lifecycle.cancel(app, find(app, run)))

    async def watch(self, run: Run | str, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """Replay a run's events and follow it until it ends or parks."""
        with self._app() as app:
            async for event in follow(app, find(app, run).id, after, reads=False):
                yield event

    async def _decide(self, approval: Approval | str, verdict: Verdict, options: ExecutionOptions) -> Run:
        with self._app() as app:
            reference = approval.id if isinstance(approval, Approval) else approval
            found = queries.find_approval(app, reference)
            return await _execute_or_follow(
                app, lifecycle.decide(app, found, verdict, _tools(options)), options
            )


def _tools(options: ExecutionOptions, known: type = ExecutionOptions) -> Sequence[Tool]:
    require_known(options, known)
    tools = options.get("tools", ())
    for tool in tools:
        if not hasattr(tool, "plan"):
            raise UsageError(
                "bad_tool", f"{tool!r} is not a tool.", "Mark it with `@retinue.tool(capabilities=[...])`."
            )
    return tools


def _attended(flags: "LandFlags") -> ExecutionOptions:
    return {"attendant": flags.get("attendant", Attendant())}


async def _execute_or_follow(app: AppContext, submitted: ClaimedRun | Run, options: ExecutionOptions) -> Run:
    if isinstance(submitted, Run):
        if submitted.queued:
            return with_report(app, submitted)
        async for event in follow(app, submitted.id):
            options.get("attendant", Attendant()).on_event(event)
        return with_report(app, queries.get_run(app, submitted.id))
    try:
        return with_report(app, await execute(app, submitted, options.get("attendant", Attendant())))
    finally:
        await submitted.driver.close()
