"""The tools with which a member answers requests."""

import msgspec
from anyio import to_thread

from retinue.core.runs.run import Run
from retinue.hosts.mcp.tools import McpCall, McpResult, McpTool, find_run
from retinue.services.context.identity import require_member
from retinue.services.team import inbox, replies
from retinue.services.team.membership import members
from retinue.tools.agents import tool_spec
from retinue.tools.definition import string

_REQUEST = string("The request's id.", minLength=1)


async def _inbox(call: McpCall) -> McpResult:
    def read() -> list[inbox.InboxItem]:
        return [inbox.read(call.app, find_run(call))] if "run" in call.arguments else inbox.entries(call.app)

    return McpResult(
        "\n".join(map(inbox.describe, await to_thread.run_sync(read))) or "Nothing is open.", None
    )


async def _reply(call: McpCall) -> McpResult:
    run = await to_thread.run_sync(replies.reply, call.app, find_run(call), call.arguments["text"])
    return _done(run, "has your reply")


async def _decline(call: McpCall) -> McpResult:
    run = await to_thread.run_sync(replies.decline, call.app, find_run(call), call.arguments["reason"])
    return _done(run, "is declined")


async def _status(call: McpCall) -> McpResult:
    traits = members.ProfileChanges(status=call.arguments["text"])
    await to_thread.run_sync(members.update_profile, call.app, require_member(call.app), traits)
    return McpResult("The team can see it.", None)


def _done(run: Run, outcome: str) -> McpResult:
    return McpResult(f"Request {run.id} {outcome}.", None)


_INBOX = tool_spec("inbox", "List your team's open requests, or read one whole.", run=_REQUEST)
TEAM_TOOLS = (
    McpTool(msgspec.structs.replace(_INBOX, parameters={**_INBOX.parameters, "required": []}), _inbox, True),
    McpTool(
        tool_spec(
            "reply",
            "Answer a request that was sent to you as a member of a team. It takes one reply.",
            run=_REQUEST,
            text=string("The whole answer.", minLength=1),
        ),
        _reply,
    ),
    McpTool(
        tool_spec(
            "decline",
            "Refuse a request that was sent to you.",
            run=_REQUEST,
            reason=string("Why.", minLength=1),
        ),
        _decline,
    ),
    McpTool(
        tool_spec("status", "Tell your team what you are doing.", text=string("One short line.")), _status
    ),
)
