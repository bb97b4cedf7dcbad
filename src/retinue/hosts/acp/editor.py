"""The editor's side of one request: it gets updates in order, and its user's approvals are asked for."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Self

from acp import RequestError, schema
from acp.core import AgentSideConnection

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.runs.run import Reason, Stop
from retinue.hosts.acp import content
from retinue.hosts.acp.narration import Update, call_id
from retinue.system.terminal import visible_line

_VERDICTS = {
    "allow_once": Verdict(approved=True),
    "allow_always": Verdict(approved=True, scope="conversation"),
    "reject_once": Verdict(approved=False),
}


class EditorClient:
    """Sends updates to the editor. Leaving its `async with` flushes them, so the response comes last."""

    def __init__(self, connection: AgentSideConnection, session: str, root: Path) -> None:
        self._connection = connection
        self._session = session
        self._root = root
        self._updates: asyncio.Queue[Update] = asyncio.Queue()

    async def __aenter__(self) -> Self:
        self._sender = asyncio.create_task(self._send_all())
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._updates.join()
        finally:
            self._sender.cancel()

    def send(self, update: Update) -> None:
        self._updates.put_nowait(update)

    async def approve(self, approval: Approval) -> Verdict:
        """Ask the editor's user. With no answer, the run parks and the call stays undecided."""
        effect, options = approval.effect, _options(approval)
        call = schema.ToolCallUpdate(
            tool_call_id=call_id(approval.run, approval.call),
            title=visible_line(effect.summary),
            kind=content.kind_of(effect),
            status="pending",
            content=content.approval_content(approval, self._root),
            locations=content.locations_of(effect, self._root),
        )
        await self._updates.join()
        try:
            response = await self._connection.request_permission(
                session_id=self._session, tool_call=call, options=options
            )
        except (RequestError, ConnectionError, ValueError) as error:
            raise Stop(Reason.APPROVAL) from error
        if not isinstance(response.outcome, schema.AllowedOutcome):
            raise Stop(Reason.CANCELLED)
        if response.outcome.option_id not in [option.option_id for option in options]:
            raise Stop(Reason.APPROVAL)
        return _VERDICTS[response.outcome.option_id]

    async def _send_all(self) -> None:
        while True:
            update = await self._updates.get()
            # An editor that has left, or text that cannot be encoded, must not hold the run up.
            with suppress(ConnectionError, ValueError):
                await self._connection.session_update(session_id=self._session, update=update)
            self._updates.task_done()


def _options(approval: Approval) -> list[schema.PermissionOption]:
    options = [schema.PermissionOption(option_id="allow_once", kind="allow_once", name="Allow once")]
    if approval.rule:
        name = f"Allow `{visible_line(approval.rule)}` for this conversation"
        options.append(schema.PermissionOption(option_id="allow_always", kind="allow_always", name=name))
    return [*options, schema.PermissionOption(option_id="reject_once", kind="reject_once", name="Reject")]
