"""The async client."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import TypedDict, Unpack

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.permissions.approvals import Approval, Scope, Verdict
from retinue.core.ports.drivers import Attendant
from retinue.core.ports.tools import Tool
from retinue.core.runs.budget import Budget
from retinue.core.runs.events import Event
from retinue.core.runs.run import Run
from retinue.hosts.python.records import Records, find, request_of
from retinue.services.admission.review import admit
from retinue.services.context.app import Site
from retinue.services.context.callers import enclosing_run
from retinue.services.runs import cancellation, resumption
from retinue.services.runs.creation import submit
from retinue.services.runs.execution import Work, execute
from retinue.services.runs.watching import follow


class Company(TypedDict, total=False):
    """What every method that executes a run accepts."""

    tools: Sequence[Tool]
    """Functions marked with `@retinue.tool`. Carrying a run on needs the same ones that it began with."""
    attendant: Attendant
    """Callbacks for events, streamed text and approvals."""


class AsyncRetinue(Records):
    """Executes runs in the calling task. Cancelling the task cancels the run.

    A run that fails or parks is returned, not raised: look at its `state` and `reason`.
    """

    async def ask(
        self,
        agent: str,
        prompt: str,
        *,
        model: str | None = None,
        allow: Sequence[str] = (),
        apis: Sequence[str] = (),
        budget: Budget | None = None,
        continues: Run | str | None = None,
        key: str | None = None,
        unattended: bool = False,
        worktree: bool = False,
        **company: Unpack[Company],
    ) -> Run:
        """Execute a new run until it ends or parks. The arguments are the flags of `retinue ask`."""
        with self._site() as site:
            if (enclosing := enclosing_run(site)) and not _tools(company):
                from retinue.services.runs.callback.client import Ask, ask_from_inside

                reference = continues.id if isinstance(continues, Run) else continues
                child = Ask(agent=agent, prompt=prompt, continues=reference, budget=budget or Budget())
                return await asyncio.to_thread(ask_from_inside, enclosing, child)
            asked = request_of(site, agent, model, allow, apis, budget, continues, unattended, worktree)
            request = replace(asked, tools=_tools(company))
            work = submit(site, admit(site, request), prompt, continues=request.continues, key=key)
            return await _carry_on(site, work, company)

    async def resume(self, run: Run | str, **company: Unpack[Company]) -> Run:
        """Carry on an interrupted run, repeating nothing."""
        with self._site() as site:
            return await _carry_on(site, resumption.resume(site, find(site, run), _tools(company)), company)

    async def approve(
        self, approval: Approval | str, scope: Scope = "once", **company: Unpack[Company]
    ) -> Run:
        """Approve a waiting call, and carry its run on."""
        return await self._decide(approval, Verdict(approved=True, scope=scope), company)

    async def deny(
        self, approval: Approval | str, message: str | None = None, **company: Unpack[Company]
    ) -> Run:
        """Deny a waiting call, with a message for the model, and carry its run on."""
        return await self._decide(approval, Verdict(approved=False, message=message), company)

    async def reconcile(
        self, run: Run | str, *, happened: bool, message: str | None = None, **company: Unpack[Company]
    ) -> Run:
        """Say whether the interrupted call happened, and carry the run on."""
        with self._site() as site:
            work = resumption.reconcile(
                site, find(site, run), happened=happened, message=message, tools=_tools(company)
            )
            return await _carry_on(site, work, company)

    async def answer(self, run: Run | str, text: str, **company: Unpack[Company]) -> Run:
        """Answer a run that asked a question or is blocked, and carry it on."""
        with self._site() as site:
            return await _carry_on(
                site, resumption.answer(site, find(site, run), text, _tools(company)), company
            )

    async def cancel(self, run: Run | str) -> Run:
        """Stop a run, whichever process executes it."""
        with self._site() as site:
            return await cancellation.cancel(site, find(site, run))

    async def watch(self, run: Run | str, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """Replay a run's events and follow it until it ends or parks."""
        with self._site() as site:
            async for event in follow(site, find(site, run).id, after, reads=False):
                yield event

    async def _decide(self, approval: Approval | str, verdict: Verdict, company: Company) -> Run:
        with self._site() as site:
            reference = approval.id if isinstance(approval, Approval) else approval
            found = site.reader.find_approval(reference, site.workspace.id)
            return await _carry_on(site, resumption.decide(site, found, verdict, _tools(company)), company)


def _tools(company: Company) -> Sequence[Tool]:
    if unknown := company.keys() - Company.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    tools = company.get("tools", ())
    for tool in tools:
        if not hasattr(tool, "plan"):
            raise UsageError(
                "bad_tool", f"{tool!r} is no tool.", "Mark it with `@retinue.tool(capabilities=[...])`."
            )
    return tools


async def _carry_on(site: Site, work: Work | Run, company: Company) -> Run:
    if isinstance(work, Run):
        if work.queued:
            return work
        async for event in follow(site, work.id):
            company.get("attendant", Attendant()).on_event(event)
        return site.reader.run(work.id)
    try:
        return await execute(site, work, company.get("attendant", Attendant()))
    finally:
        await work.driver.close()
